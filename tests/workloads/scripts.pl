# Runs Perl code of known shapes, and says where it was by Perl's own `caller`. It is used as
# scripts.py is, and needs no module unless it makes threads.
use v5.36;
use utf8;

my $seconds = shift;
my $clock_gettime = qx(uname -m) =~ /x86_64/ ? 228 : 113;

# This thread's.
sub cpu_time {
    syscall($clock_gettime, 3, my $time = "\0" x 16);
    my ($whole, $nanoseconds) = unpack "q2", $time;
    return $whole + $nanoseconds / 1e9;
}

sub tell_frames ($spent) {
    my @frames;
    for (my $depth = 0; my (undef, $file, $line) = caller $depth; ++$depth) {
        my $name = (caller $depth + 1)[3] // "<main>";
        unshift @frames, qq(["$name", "$file", $line]);
    }
    utf8::encode(my $told = sprintf qq({"frames": [%s], "seconds": %f}\n), join(", ", @frames), $spent);
    syswrite STDOUT, $told;
    return 0;
}

# The work and the backtrace are on one line, so that all the lines can be compared. The sub is
# freed afterwards.
sub busy ($name, $weight = 1) {
    my $work = '$x = ($x * 3 + 1) % 1009; ' x 400;
    eval qq(#line 1 "busy"
        sub $name {
            my (\$x, \$start) = (0, cpu_time());
            while (cpu_time() - \$start < $seconds * $weight || tell_frames(cpu_time() - \$start)) { $work }
        });
    main->can($name)->();
    delete $main::{$name};
}

# Gives a recorder on a busy machine the time to recognise this interpreter.
sub warm_up {
    my $start = cpu_time();
    my @sorted;
    @sorted = sort 1 .. 1000 while cpu_time() - $start < 0.1;
    pause();
}

sub pause { select undef, undef, undef, 0.3 }

package Shop::Handler {
    sub new ($class) { (bless {}, $class)->serve }
    sub serve ($self) {
        my sub lexical { main::busy("in_method") }
        lexical();
    }
    sub TIESCALAR ($class) { bless [], $class }
    sub FETCH ($self) { main::busy("in_tie") }
}

sub methods { Shop::Handler->new }

sub shares {
    busy("one_part", 1);
    busy("three_parts", 3);
}

sub callback {
    my $compare = sub { busy("in_callback"); 0 };
    my @sorted = sort $compare 1, 2;
}

sub tied_up {
    tie my $value, "Shop::Handler";
    my $copy = $value;
}

sub evaluated {
    eval { eval 'busy("in_eval")' };
}

sub begun { eval 'BEGIN { busy("in_begin") }' }

sub threads {
    require threads;
    $_->join for map { threads->create(\&busy, $_) } qw(in_first in_second);
}

sub forked {
    return wait if fork;
    busy("in_child");
    exit;
}

sub reused { busy("reused_$_") for 0 .. 3 }

sub wide_names { busy($_) for qw(größe 计算) }

sub recurse ($depth = 150) {
    no warnings "recursion";
    $depth ? recurse($depth - 1) : busy("at_depth");
}

sub too_deep { recurse(1500) }

sub sleeper { select(undef, undef, undef, $seconds); tell_frames($seconds) }
sub sleeps { sleeper() }

sub parked { tell_frames(0) || <STDIN> }

sub on_cue {
    syswrite STDOUT, "\n";
    my $cue = <STDIN>;
}

main->can($_)->() for @ARGV;
