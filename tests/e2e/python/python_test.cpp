// The truth is Python's own backtrace and clock, which workloads/scripts.py prints.
#include "daemon/runtimes/python/python.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <regex>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "tests/e2e/collector/stored.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

using Catch::Matchers::Contains;

// Debian's is stripped, and not position-independent. scripts/test-runtimes names others.
std::string python() {
  const char* chosen = std::getenv("OPROF_TEST_PYTHON");
  return chosen != nullptr ? chosen : "/usr/bin/python3";
}

const std::string kTimer = "-g -e TIMER ";

// They need what the waiting events do.
#define NEEDS_PYTHON_FRAMES() \
  NEEDS_EVENT("OFF_CPU");     \
  NEEDS_PROGRAM(python())

std::string script(const std::string& arguments) {
  return fmt::format(" {} {}", quote(source_path("tests/workloads/scripts.py")), arguments);
}

struct Backtrace {
  std::string function;  // The innermost.
  std::string frames;    // "name file:line;" for each, outermost first.
  double seconds = 0;
};

std::vector<Backtrace> backtraces_in(const std::string& output) {
  std::vector<Backtrace> all;
  for (const std::string_view line : split(output, '\n')) {
    if (line.empty()) continue;
    const nlohmann::json told = nlohmann::json::parse(line);
    Backtrace backtrace{told["frames"].back()[0], "", told["seconds"]};
    for (const nlohmann::json& frame : told["frames"]) {
      backtrace.frames += fmt::format("{} {}:{};", frame[0].get<std::string>(),
                                      frame[1].get<std::string>(), frame[2].get<int>());
    }
    all.push_back(std::move(backtrace));
  }
  return all;
}

// What was recorded with a function as the innermost script frame.
struct Seen {
  double seconds = 0;
  double whole_seconds = 0;
  std::map<std::string, double> seconds_by_frames;  // As in a Backtrace.
};

std::map<std::string, Seen> scripts_in(const Stored& profile) {
  std::map<std::string, Seen> all;
  for (const Count& count : profile.counts) {
    std::string function;
    std::string frames;
    const auto visit = [&](LocationId id) {
      const Location& location = profile.locations[id];
      const Symbol& symbol = profile.symbols[location.symbol];
      if (profile.strings[symbol.definition.language] != "python") return;
      if (function.empty()) function = symbol.name;
      frames.insert(0, fmt::format("{} {}:{};", symbol.name,
                                   profile.strings[symbol.definition.file], location.line));
    };
    visit(count.leaf);
    const bool whole = profile.walk(count.callers, visit) == StackEnd::kWhole;
    const double seconds = static_cast<double>(count.weight) / kSecond;
    Seen& seen = all[function];
    seen.seconds += seconds;
    seen.whole_seconds += whole ? seconds : 0;
    seen.seconds_by_frames[frames] += seconds;
  }
  return all;
}

// A function spends a moment on its other lines, and is sampled by chance.
void expect_backtraces(const TestSession& session, const std::string& output, std::size_t number) {
  std::map<std::string, Seen> recorded = scripts_in(Stored(session.path()));
  const std::vector<Backtrace> truths = backtraces_in(output);
  CHECK(truths.size() == number);
  for (const Backtrace& truth : truths) {
    Seen& seen = recorded[truth.function];
    INFO("expected " << truth.frames);
    std::string others;
    for (const auto& [frames, seconds] : seen.seconds_by_frames) {
      if (frames != truth.frames) others += fmt::format("{} s in {}\n", seconds, frames);
    }
    INFO(others);
    CHECK(seen.seconds > 0.5 * truth.seconds);
    CHECK(seen.seconds_by_frames[truth.frames] >= 0.9 * seen.seconds);
    CHECK(seen.whole_seconds >= 0.95 * seen.seconds);
  }
}

TEST_CASE("Python's frames are those of its own backtrace", "[any-python]") {
  NEEDS_PYTHON_FRAMES();
  const Recorded session(kTimer + python() +
                         script("0.08 warm_up methods callback generator coroutine "
                                "threads forked reused wide_names recurse"));
  expect_backtraces(session, session.operf.out, 15);
}

TEST_CASE("Python's functions have the shares that its own clock gives", "[any-python]") {
  NEEDS_PYTHON_FRAMES();
  const Recorded session("-g -e TIMER:4001Hz " + python() + script("0.25 warm_up shares"));
  std::map<std::string, Seen> seen = scripts_in(Stored(session.path()));
  const std::vector<Backtrace> truths = backtraces_in(session.operf.out);
  REQUIRE(truths.size() == 2);
  CHECK(seen["one_part"].seconds / (seen["one_part"].seconds + seen["three_parts"].seconds) ==
        Approx(truths[0].seconds / (truths[0].seconds + truths[1].seconds)).margin(0.02));
}

TEST_CASE("script frames stand in the interpreter's place, between native ones", "[any-python]") {
  NEEDS_PYTHON_FRAMES();
  const Recorded session(kTimer + python() + script("0.2 warm_up callback"));
  std::uint64_t all = 0;
  std::uint64_t in_place = 0;
  for (const FoldedStack& stack : session.folded().stacks) {
    if (!stack.passes_through("in_callback_[j]")) continue;
    all += stack.number;
    // list.sort is native, and calls the key function.
    const std::string frames = join(stack.frames, ";");
    if (glob_matches("_start;*;<module>_\\[j];*callback_\\[j];*;*<lambda>_\\[j];*", frames) &&
        !stack.passes_through("_PyEval_EvalFrameDefault")) {
      in_place += stack.number;
    }
  }
  CHECK_THAT(output_of(session.command("opreport", "-l 2>&1")), !Contains("interpreter's own"));
  CHECK(all >= 80);
  CHECK(in_place >= 0.97 * static_cast<double>(all));
}

TEST_CASE("a frame that is half made gives no stack that never was", "[any-python]") {
  NEEDS_PYTHON_FRAMES();
  const Recorded session(fmt::format("-g -e TIMER:8000Hz {} {} 0.5", python(),
                                     quote(source_path("tests/workloads/calls.py"))));
  const std::regex possible(
      "<module>;((summed;|looped;)(numbers;(leaf;)?)?|looped;(Made.)?__init__;(leaf;)?|"
      "mapped;(leaf;)?)?");
  const std::regex ours(".*(summed|looped|mapped|numbers|leaf|Made).*");
  std::uint64_t right = 0;
  std::uint64_t marked = 0;
  std::uint64_t wrong = 0;
  std::string wrong_stacks;
  for (const FoldedStack& stack : session.folded().stacks) {
    std::string frames;
    for (const std::string& frame : stack.frames) {
      if (frame.ends_with("_[j]")) frames.append(frame, 0, frame.size() - 4).append(";");
    }
    if (frames.find("[unreadable]") != std::string::npos) {
      marked += stack.number;
    } else if (std::regex_match(frames, possible)) {
      right += stack.number;
    } else if (std::regex_match(frames, ours)) {
      wrong += stack.number;
      wrong_stacks.append(frames).append("\n");
    }
  }
  INFO(wrong_stacks);
  CHECK(right >= 1500);
  CHECK(marked <= right / 50);
  // A stale frame whose links happen to fit cannot be told from a true one.
  CHECK(wrong <= right / 500);
}

TEST_CASE("frames beyond the most that are captured are marked", "[any-python]") {
  NEEDS_PYTHON_FRAMES();
  const Recorded session("--stack-depth=4096 -e TIMER:99Hz " + python() +
                         script("0.5 warm_up too_deep"));
  const Seen seen = scripts_in(Stored(session.path()))["at_depth"];
  CHECK(seen.seconds > 0.05);
  for (const auto& [frames, seconds] : seen.seconds_by_frames) {
    CHECK(frames.starts_with("[unreadable] :0;recurse "));
  }
}

TEST_CASE("a Python that is already running has its frames", "[any-python]") {
  NEEDS_PYTHON_FRAMES();
  const TempDir directory;
  output_of("mkfifo cue", directory.path());
  Background running(fmt::format("exec {}{} <>cue", python(), script("0.2 on_cue warm_up methods")),
                     directory.path());
  REQUIRE(eventually([&] { return !running.out().empty(); }));
  const TestSession session;
  Background operf("exec " +
                   session.command("operf", kTimer + fmt::format("-p {}", running.pid())));
  REQUIRE(eventually([&] { return operf.err().find("Profiler started") != std::string::npos; }));
  output_of("echo >cue", directory.path());
  const Outcome ran = running.wait();
  REQUIRE(operf.wait().status == 0);
  expect_backtraces(session, ran.out, 1);
}

TEST_CASE("short Python processes have their frames", "[any-python]") {
  NEEDS_PYTHON_FRAMES();
  const TempDir directory;
  directory.write("brief.py", R"(import time
def brief():
    while time.process_time() < start + 0.05: sum(range(1000))
start = time.process_time()
brief()
print(time.process_time() - start))");
  // The first gives a busy machine the time to recognise the interpreter.
  const Recorded session(
      kTimer + "sh -c " +
          quote(fmt::format("{0}{1} >/dev/null; for i in $(seq 20); do {0} -S brief.py; done",
                            python(), script("0 warm_up"))),
      directory.path());
  double seconds = 0;
  for (const std::string_view word : split_words(session.operf.out)) {
    seconds += std::stod(std::string(word));
  }
  CHECK(scripts_in(Stored(session.path()))["brief"].seconds >= 0.9 * seconds);
}

TEST_CASE("a wait has its Python frames", "[any-python]") {
  NEEDS_PYTHON_FRAMES();
  const std::string event = GENERATE("OFF_CPU", "SYSCALL_TIME");
  NEEDS_EVENT(event);
  const Recorded session(fmt::format("-g -e {} {}{}", event, python(), script("0.3 pause sleeps")));
  expect_backtraces(session, session.operf.out, 1);
}

TEST_CASE("a wait that never ends has its Python frames", "[any-python]") {
  NEEDS_PYTHON_FRAMES();
  const TempDir directory;
  output_of("mkfifo never", directory.path());
  const Background running(fmt::format("exec {}{} <>never", python(), script("0 parked")),
                           directory.path());
  REQUIRE(eventually([&] { return !running.out().empty(); }));
  const Recorded session(fmt::format("-g -e OFF_CPU --duration=1s -p {}", running.pid()));
  Seen seen = scripts_in(Stored(session.path()))["parked"];
  CHECK(seen.seconds_by_frames[backtraces_in(running.out()).at(0).frames] > 0.5);
}

TEST_CASE("lines are read from a table as Python reads them", "[any-python]") {
  NEEDS_PROGRAM(python());
  const std::string tables =
      output_of(python() + " " + quote(source_path("tests/workloads/line-tables.py")));
  std::size_t compared = 0;
  std::size_t wrong = 0;
  for (const std::string_view line : split(trim(tables), '\n')) {
    const nlohmann::json code = nlohmann::json::parse(line);
    const std::vector<std::uint8_t> table = code[1];
    const std::vector<ScriptLine> rows =
        read_python_lines(std::as_bytes(std::span(table)), code[0], code[2]);
    for (const nlohmann::json& truth : code[3]) {
      const auto after =
          std::ranges::upper_bound(rows, truth[0].get<int>(), {}, &ScriptLine::instruction);
      ++compared;
      wrong += after == rows.begin() || (after - 1)->line != truth[1] ? 1 : 0;
    }
  }
  CHECK(compared > 3000);
  CHECK(wrong == 0);
}

TEST_CASE("a program that loads libpython has its frames") {
  NEEDS_PYTHON_FRAMES();
  const TempDir directory;
  const std::string library = output_of(
      python() +
      R"( -c 'from sysconfig import *; print(*get_config_vars("LIBDIR", "INSTSONAME"), sep="/")')");
  SKIP_UNLESS(path_exists(std::string(trim(library))), "libpython is not installed");
  // Under another name, only its samples can give it away.
  const std::string name = GENERATE("libpython.so", "engine.so");
  output_of(fmt::format("cp {} {}", trim(library), name), directory.path());
  const Recorded session(
      fmt::format("-g -e TIMER {} ./{}{}", build_workload(directory, "embed-python.c", "-ldl"),
                  name, script("0.1 warm_up warm_up methods forked")),
      directory.path());
  expect_backtraces(session, session.operf.out, 2);
}

TEST_CASE("a Python in a container has its frames") {
  NEEDS_PYTHON_FRAMES();
  const TempDir directory;
  // Its binary is on an overlay that the host does not see, and its pid is 1.
  directory.write("enter.sh", fmt::format(R"(mkdir -p layers root; mount -t tmpfs none layers
      mkdir layers/a layers/b; cp {} layers/a/python3
      mount -t overlay -o lowerdir=layers/a:layers/b none root; exec root/python3 "$@")",
                                          python()));
  const std::string container = "unshare -mpf sh -e enter.sh";
  SKIP_UNLESS(run(container + " -V", directory.path()).status == 0,
              "no container can be made here");
  const Recorded session(kTimer + container + script("0.1 warm_up methods threads"),
                         directory.path());
  expect_backtraces(session, session.operf.out, 3);
}

TEST_CASE("a Python that we do not know keeps its native frames, and the report says why") {
  NEEDS_PYTHON_FRAMES();
  const TempDir directory;
  const Recorded session(kTimer + build_workload(directory, "future-python.c", "-O1 -rdynamic"));
  CHECK(session.folded().through("_PyEval_EvalFrameDefault") >= 200);
  CHECK_THAT(output_of(session.command("opreport", "--quality 2>&1")),
             Contains("the frames of Python 3.99 cannot be read"));
}

TEST_CASE("a counter that includes the kernel has script frames too") {
  NEEDS_PYTHON_FRAMES();
  const TempDir here;
  const std::string counter = build_workload(here, "faults-for-cycles.c", "-O2 -shared -fPIC");
  write_file(here / "fill.py", "def fill(): return b'x' * 40_000_000\nfor _ in range(9): fill()");
  output_of(fmt::format("LD_PRELOAD={} operf -g -e cycles:1000 {} fill.py", counter, python()),
            here.path());
  CHECK(Folded(output_of("opreport --format=folded", here.path())).through("fill_[j]") >= 20);
}

TEST_CASE("without privilege Python keeps its native frames, and the report says why") {
  NEEDS_PYTHON_FRAMES();
  SKIP_UNLESS(nobody_can_profile(), "the user nobody may not sample");
  const TempDir here;
  output_of("chown 65534 .", here.path());
  output_of(
      as_nobody(fmt::format("operf -g -e TIMER {} -c 'for _ in range(10**7): pass'", python())),
      here.path());
  CHECK(Folded(output_of(as_nobody("opreport --format=folded"), here.path()))
            .through("_PyEval_EvalFrameDefault") >= 20);
  CHECK_THAT(output_of(as_nobody("opreport --quality 2>&1"), here.path()),
             Contains("cannot record script frames") && Contains("run as root"));
}

}  // namespace
}  // namespace oprof::test
