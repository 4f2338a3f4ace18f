// What holds for every interpreter.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <regex>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "tests/e2e/scripts/backtraces.h"
#include "tests/e2e/support/lock_waits.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

struct Expected {
  std::string shapes;
  std::size_t backtraces = 0;
  std::string loop;      // Its native function, which Debian's stripped Ruby 3.3 does not name.
  std::string function;  // A glob for the stacks through this, of the shape "callback", follows.
  std::string mixed;
  std::string methods;  // Qualified names, of the shape of that name.
  std::string brief;    // A program that spends 50 ms in brief(), and prints how long that was.
};

const std::map<std::string, Expected> kExpected = {
    {"python",
     {"generator coroutine threads forked reused wide_names", 15, "_PyEval_EvalFrameDefault",
      "in_callback_[j]", "_start;*;<module>_J;*callback_J;*;*<lambda>_J;*",
      "*;Handler.__init___J;*Handler.serve_J;*",
      R"(-S -c 'import time
def brief():
    while time.process_time() < start + 0.05: sum(range(1000))
start = time.process_time()
brief()
print(time.process_time() - start)')"}},
    {"php",
     {"generator evaluated fiber wide_names", 8, "execute_ex", "in_callback_[j]",
      "_start;*;{main}_J;callback_J;array_map_J;*zend_call_function;{closure*}_J;busy_J;require_J;"
      "in_callback_J*",
      "*;Handler::__construct_J;Handler::serve_J;class@anonymous::__invoke_J;*",
      R"(-n -r 'function now() { $r = getrusage(); return ($r["ru_utime.tv_usec"] + $r["ru_stime.tv_usec"]) / 1e6; }
function brief($start) { while (now() < $start + 0.05) for ($i = 0; $i < 9000; ++$i); }
brief($start = now());
echo now() - $start, "\n";')"}},
    {"ruby",
     {"fiber threads forked reused wide_names", 13, "rb_vm_exec", "Object#in_callback_[j]",
      "_start;*;<main>_J;*;block in Object#callback_J;String#gsub_J;*;block (2 levels) in "
      "Object#callback_J;Object#busy_J;*",
      "*;Shop::Handler.start_J;*Shop::Handler#initialize_J;Shop::Open#serve_J;*",
      R"(--disable-gems -e 'def now = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
def brief(start) = (i = 0; i += 1 while i % 9000 != 0 || now < start + 0.05)
brief(start = now)
p now - start')"}},
    {"perl",
     {"tied_up evaluated begun threads forked reused wide_names", 15, "Perl_runops_standard",
      "main::in_callback_[j]",
      "_start;*;perl_run;<main>_J;main::callback_J;*;main::__ANON___J;main::busy_J;main::in_"
      "callback_J*",
      "*;Shop::Handler::new_J;Shop::Handler::serve_J;lexical_J;*",
      R"(-MTime::HiRes=clock -e 'sub brief { while (clock < $start + 0.05) { for (1 .. 9000) {} } }
$start = clock;
brief();
print clock - $start, "\n"')"}}};

// Perl's names have their package.
double seconds_of(std::map<std::string, Seen>& seen, const std::string& function) {
  return seen[function].seconds + seen["main::" + function].seconds;
}

TEST_CASE("script frames are those of the interpreter's own backtrace, in its place",
          "[any-version]") {
  const TestedLanguage language = GENERATE(from_range(TestedLanguage::all()));
  NEEDS_FRAMES_OF(language);
  const Expected& expected = kExpected.at(language.name);
  const Recorded session(
      "-g -e TIMER " + language.program +
      language.script("0.2 warm_up methods callback recurse " + expected.shapes));
  expect_backtraces(language, session, session.operf.out, expected.backtraces);

  const Folded mixed = session.folded();
  CHECK(share_matching(mixed, expected.function, expected.mixed) >= 0.95);
  std::string in_method = expected.function;
  in_method.replace(in_method.find("callback"), 8, "method");
  CHECK(share_matching(mixed, in_method, "*;" + expected.loop + "*") <= 0.05);
  CHECK(share_matching(mixed, in_method, expected.methods) >= 0.95);
  CHECK_THAT(output_of(session.command("opreport", "-l 2>&1")),
             !Catch::Contains("interpreter's own"));

  const Folded native = session.folded("--frames=native");
  CHECK(native.total() == mixed.total());
  CHECK(native.through(expected.function) == 0);
  if (language.name != "ruby") CHECK(native.through(expected.loop) >= mixed.total() / 2);
}

TEST_CASE("a script's functions have the times that its own clock gives", "[any-version]") {
  const TestedLanguage language = GENERATE(from_range(TestedLanguage::all()));
  NEEDS_FRAMES_OF(language);
  const Recorded session("-g -e TIMER:4001Hz " + language.program +
                         language.script("0.15 warm_up shares"));
  std::map<std::string, Seen> seen = scripts_in(language, session);
  const std::vector<Backtrace> truths = backtraces_in(language, session.operf.out);
  REQUIRE(truths.size() == 2);
  // Their clock's function is a script's too.
  double parts[2] = {};
  for (const auto& [function, each] : seen) {
    for (const auto& [frames, seconds] : each.seconds_by_frames) {
      for (int part = 0; part < 2; ++part)
        parts[part] += frames.starts_with(truths[part].frames) ? seconds : 0;
    }
  }
  // A hypervisor may hold the CPU or its timer up, and the thread's clock then runs on unsampled.
  // Time with samples but no script frames is not excused.
  std::smatch whole;
  REQUIRE(std::regex_search(session.operf.err, whole, std::regex(R"(\((\S+) s of (\S+) s\))")));
  const double unsampled = std::max(std::stod(whole[2]) - std::stod(whole[1]), 0.0);
  CHECK(unsampled < 0.3);
  for (int part = 0; part < 2; ++part) {
    CHECK(parts[part] <= 1.05 * truths[part].seconds);
    CHECK(parts[part] >= 0.95 * truths[part].seconds - unsampled - 0.01);
  }
}

TEST_CASE("frames beyond the most that are captured are marked", "[any-version]") {
  const TestedLanguage language = GENERATE(from_range(TestedLanguage::all()));
  NEEDS_FRAMES_OF(language);
  const Recorded session("--stack-depth=4096 -e TIMER:99Hz " + language.program +
                         language.script("0.2 pause too_deep"));
  std::map<std::string, Seen> seen = scripts_in(language, session);
  const Seen& deepest = seen[backtraces_in(language, session.operf.out).at(0).function];
  CHECK(deepest.seconds > 0.05);
  for (const auto& [frames, seconds] : deepest.seconds_by_frames) {
    CHECK(frames.starts_with("[unreadable] :0;"));
  }
}

TEST_CASE("an interpreter that is already running has its frames, also in waits", "[any-version]") {
  const TestedLanguage language = GENERATE(from_range(TestedLanguage::all()));
  NEEDS_FRAMES_OF(language);
  const TempDir directory;
  output_of("mkfifo cue", directory.path());
  Background running(fmt::format("exec {}{} <>cue", language.program,
                                 language.script("0.2 on_cue warm_up methods sleeps parked")),
                     directory.path());
  REQUIRE(eventually([&] { return !running.out().empty(); }));
  const TestSession busy;
  const TestSession waiting;
  Background first("exec " +
                   busy.command("operf", fmt::format("-g -e TIMER -p {}", running.pid())));
  Background second("exec " +
                    waiting.command("operf", fmt::format("-g -e OFF_CPU -p {}", running.pid())));
  for (const Background* operf : {&first, &second}) {
    REQUIRE(eventually([&] { return operf->err().find("Profiler started") != std::string::npos; }));
  }
  output_of("echo >cue", directory.path());
  REQUIRE(eventually([&] { return std::ranges::count(running.out(), '\n') == 4; }));
  output_of(fmt::format("sleep 0.2; kill -INT {} {}", first.pid(), second.pid()));
  first.wait();
  second.wait();
  const std::string output = running.out();
  const std::size_t waits = output.find('\n', 1);
  expect_backtraces(language, busy, output.substr(0, waits), 1);
  // The last never ends, and so is read from outside.
  expect_backtraces(language, waiting, output.substr(waits), 2);
}

TEST_CASE("short processes have their script frames", "[any-version]") {
  const TestedLanguage language = GENERATE(from_range(TestedLanguage::all()));
  NEEDS_FRAMES_OF(language);
  // The first gives a busy machine the time to recognise the interpreter.
  const Recorded session(
      "-g -e TIMER sh -c " +
      quote(fmt::format("{0}{1} >/dev/null; for i in $(seq 10); do {0} {2}; done", language.program,
                        language.script("0 warm_up"), kExpected.at(language.name).brief)));
  double seconds = 0;
  for (const std::string_view word : split_words(session.operf.out)) {
    seconds += std::stod(std::string(word));
  }
  std::map<std::string, Seen> seen = scripts_in(language, session);
  CHECK(seconds >= 0.5);
  CHECK(seconds_of(seen, "brief") + seconds_of(seen, "now") >= 0.9 * seconds);
}

TEST_CASE("an interpreter in a container has its frames") {
  // One is a program, and the other a library.
  const TestedLanguage language = TestedLanguage::named(GENERATE("python", "ruby"));
  NEEDS_FRAMES_OF(language);
  const TempDir directory;
  // Its binaries are on an overlay that the host does not see, and its pid is 1.
  directory.write("enter.sh", fmt::format(R"(mkdir -p layers root; mount -t tmpfs none layers
      mkdir layers/a layers/b; cp {0} $(ldd {0} | grep -o '/.*libruby[^ ]*') layers/a
      mount -t overlay -o lowerdir=layers/a:layers/b none root
      LD_LIBRARY_PATH=root exec root/{1} "$@")",
                                          language.program, base_name(language.program)));
  const std::string container = "unshare -mpf sh -e enter.sh";
  SKIP_UNLESS(run(container + " --version", directory.path()).status == 0,
              "no container can be made here");
  const Recorded session("-g -e TIMER " + container + language.script("0.1 warm_up methods"),
                         directory.path());
  expect_backtraces(language, session, session.operf.out, 1);
}

TEST_CASE("an interpreter that we do not know keeps its native frames, and the report says why") {
  NEEDS_EVENT("OFF_CPU");
  const auto [loop, reason] = GENERATE(
      table<std::string, std::string>({{"_PyEval_EvalFrameDefault", "Python 3.99"},
                                       {"execute_ex", "PHP with the interface API20991231"},
                                       {"rb_sym_all_symbols", "Ruby 9.9"},
                                       {"Perl_runops_standard", "Perl 5.98"}}));
  const TempDir directory;
  const Recorded session("-g -e TIMER " + build_workload(directory, "future-interpreter.c",
                                                         "-O1 -rdynamic -DLOOP=" + loop));
  CHECK(session.folded().through(loop) >= 80);
  CHECK_THAT(output_of(session.command("opreport", "--quality 2>&1")),
             Catch::Contains("the frames of " + reason + " cannot be read"));
}

TEST_CASE("opreport --wall tells Python's waits for locks from its idle ones",
          "[any-python][serial]") {
  const TestedLanguage python = TestedLanguage::named("python");
  NEEDS_FRAMES_OF(python);
  const Recorded session(fmt::format("--wall env PYTHON_GIL=1 {} {}", python.program,
                                     quote(source_path("tests/workloads/locks.py"))));
  expect_lock_waits(session, {"locked_lock", "locked_rlock", "locked_interpreter"},
                    {"idle_queue", "idle_holder", "idle_join", "_worker_[j]"});
}

TEST_CASE("opreport --wall tells Ruby's waits for locks from its idle ones", "[any-ruby][serial]") {
  const TestedLanguage ruby = TestedLanguage::named("ruby");
  NEEDS_FRAMES_OF(ruby);
  const Recorded session(
      fmt::format("--wall {} {}", ruby.program, quote(source_path("tests/workloads/locks.rb"))));
  expect_lock_waits(session,
                    {"locked_synchronize", "locked_lock", "locked_monitor", "locked_interpreter"},
                    {"idle_queue", "idle_holder", "idle_condition", "idle_join"});
}

}  // namespace
}  // namespace oprof::test
