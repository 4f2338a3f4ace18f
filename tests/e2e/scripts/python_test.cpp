#include "daemon/runtimes/python/python.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <regex>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "tests/e2e/scripts/backtraces.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

using Catch::Contains;

const TestedLanguage kTestedPython = TestedLanguage::named("python");

std::string python() { return kTestedPython.program; }

TEST_CASE("a frame that is half made gives no stack that never was", "[any-python]") {
  NEEDS_FRAMES_OF(kTestedPython);
  const Recorded session(fmt::format("-g -e TIMER:8000Hz {} {} 0.5", python(),
                                     quote(source_path("tests/workloads/calls.py"))));
  const std::regex possible(
      "<module>;((summed;|looped;)(numbers;(leaf;)?)?|looped;Made.__init__;(leaf;)?|"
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

TEST_CASE("a source's definitions have the names that Python's compiler gives them") {
  NEEDS_PROGRAM("python3");
  const std::string truths = output_of(R"(python3 -c '
import argparse, asyncio.base_events, dataclasses, functools, json, tokenize, typing, unittest.mock
def names(code):
    for inner in code.co_consts:
        if hasattr(inner, "co_code") and not inner.co_name.startswith("<"):
            if "." in inner.co_qualname: yield inner.co_firstlineno, inner.co_name, inner.co_qualname
            yield from names(inner)
        elif getattr(inner, "co_name", "").startswith("<generic parameters"):
            yield from names(inner)
for module in argparse, asyncio.base_events, dataclasses, functools, tokenize, typing, unittest.mock:
    path = module.__file__
    print(json.dumps([path, list(names(compile(open(path).read(), path, "exec")))]))')");
  for (const std::string_view line : split(trim(truths), '\n')) {
    const nlohmann::json told = nlohmann::json::parse(line);
    ScriptDefinitions truth;
    for (const nlohmann::json& row : told[1]) truth[{row[0], row[1]}] = row[2];
    const std::string source = read_file(told[0]);
    INFO(told[0]);
    REQUIRE(truth.size() > 5);
    CHECK(find_python_definitions(source) == truth);
    CHECK(find_python_definitions(std::regex_replace(source, std::regex("\n"), "\r\n")) == truth);
    for (std::size_t cut = 0; cut < 3000; cut += 7) {
      CHECK(find_python_definitions(source.substr(5000 + cut, cut)).size() <= cut);
    }
  }
}

TEST_CASE("a wait has its Python frames", "[any-python]") {
  NEEDS_FRAMES_OF(kTestedPython);
  const std::string event = GENERATE("OFF_CPU", "SYSCALL_TIME");
  NEEDS_EVENT(event);
  const Recorded session(
      fmt::format("-g -e {} {}{}", event, python(), kTestedPython.script("0.3 pause sleeps")));
  expect_backtraces(kTestedPython, session, session.operf.out, 1);
}

TEST_CASE("on the whole system, a command's first wait has its Python frames") {
  NEEDS_FRAMES_OF(kTestedPython);
  NEEDS_EVENT("OFF_CPU");
  const Recorded session(
      fmt::format("-s --wall {} -S -c {}", python(),
                  quote("import time\ndef nap(): time.sleep(0.02)\nnap(); nap()")));
  CHECK_THAT(session.report("--format=folded event:OFF_CPU"), Contains(";nap_[j];"));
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
  NEEDS_FRAMES_OF(kTestedPython);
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
                  name, kTestedPython.script("0.1 warm_up warm_up methods forked")),
      directory.path());
  expect_backtraces(kTestedPython, session, session.operf.out, 2);
}

TEST_CASE("a greenlet's stack starts with the greenlet, whatever others have left above it") {
  NEEDS_FRAMES_OF(kTestedPython);
  SKIP_UNLESS(run(python() + " -c 'import greenlet'").status == 0, "greenlet is not installed");
  const Folded profile = Recorded(fmt::format("-g -e TIMER {} {}", python(),
                                              quote(source_path("tests/workloads/greenlets.py"))))
                             .folded();
  for (const std::string function : {"first", "second"}) {
    CHECK(profile.through(function + "_[j]") >= 100);
    CHECK(share_matching(profile, function + "_[j]",
                         "greenlet::UserGreenlet::inner_bootstrap*;" + function + "_J*") > 0.95);
  }
}

TEST_CASE("a counter that includes the kernel has script frames too") {
  NEEDS_FRAMES_OF(kTestedPython);
  const TempDir here;
  const std::string counter = build_workload(here, "faults-for-cycles.c", "-O2 -shared -fPIC");
  write_file(here / "fill.py", "def fill(): return b'x' * 40_000_000\nfor _ in range(9): fill()");
  output_of(fmt::format("LD_PRELOAD={} operf -g -e cycles:1000 {} fill.py", counter, python()),
            here.path());
  CHECK(Folded(output_of("opreport --format=folded", here.path())).through("fill_[j]") >= 20);
}

TEST_CASE("without privilege Python keeps its native frames, and the report says why") {
  NEEDS_FRAMES_OF(kTestedPython);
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
