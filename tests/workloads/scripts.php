<?php
// Runs PHP code of known shapes, and says where it was by PHP's own backtrace. It is used as
// scripts.py is; under FPM its arguments are the query's.
declare(strict_types=1);

$arguments = $argv ?? explode(',', $_SERVER['QUERY_STRING']);
if (isset($argv)) array_shift($arguments);
define('SECONDS', (float) array_shift($arguments));

function cpu_time(): float {
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec'] +
        ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
}

// Each entry has a function, and the place from which that was called.
function tell(float $seconds): bool {
    $calls = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    $frames = [];
    foreach ($calls as $depth => $call) {
        $caller = $calls[$depth + 1] ?? ['function' => '{main}'];
        $class = isset($caller['class']) ? strtok($caller['class'], "\0") . '::' : '';
        array_unshift($frames, [$class . $caller['function'], $call['file'] ?? '', $call['line'] ?? 0]);
    }
    echo json_encode(['frames' => $frames, 'seconds' => $seconds]), "\n";
    return false;
}

// The work and the backtrace are on one line, so that all the lines can be compared. It is in a
// file, as opcache compiles nothing else.
function busy(string $name, int $weight = 1): void {
    $work = 'for ($i = 0; $i < 2000; ++$i) $x = ($x * 3 + 1) % 1009;';
    $file = tempnam(sys_get_temp_dir(), 'busy');
    file_put_contents($file, "<?php function $name(float \$seconds): int {
        \$x = 0; \$start = cpu_time();
        while (cpu_time() - \$start < \$seconds || tell(cpu_time() - \$start)) { $work }
        return \$x;
    }
    $name(SECONDS * $weight);");
    require $file;
    unlink($file);
}

// Gives a recorder on a busy machine the time to recognise this interpreter.
function warm_up(): void {
    for ($start = cpu_time(); cpu_time() - $start < 0.1;) array_sum(range(0, 10000));
    pause();
}

function pause(): void { usleep(300000); }

class Handler {
    public function __construct() { self::serve(); }
    public static function serve(): void {
        (new class { public function __invoke(): void { busy('in_method'); } })();
    }
}

function methods(): void { new Handler(); }

function shares(): void {
    busy('one_part', 1);
    busy('three_parts', 3);
}

function callback(): void { array_map(fn (int $weight) => busy('in_callback', $weight), [1]); }

function inner(): Generator {
    yield;
    yield busy('in_generator');
}
function middle(): Generator { yield from inner(); }
function outer(): Generator { yield from middle(); }
function generator(): void { foreach (outer() as $_); }

function evaluated(): void { eval('busy("in_eval");'); }

function fiber(): void {
    $run = fn () => busy('in_fiber');
    class_exists('Fiber') ? (new Fiber($run))->start() : $run();
}

function wide_names(): void { foreach (['größe', '计算'] as $name) busy($name); }

function recurse(int $depth = 150): void { $depth ? recurse($depth - 1) : busy('at_depth'); }

function too_deep(): void { recurse(1500); }

function sleeper(): void { tell(usleep((int) (SECONDS * 1e6)) ?? SECONDS); }
function sleeps(): void { sleeper(); }

function parked(): void { tell(0) || fgets(STDIN); }

function on_cue(): void {
    echo "\n";
    fgets(STDIN);
}

foreach ($arguments as $shape) $shape();
