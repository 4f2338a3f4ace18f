#include <fmt/format.h>

#include <csignal>
#include <stdexcept>

#include "libop/base/text.h"
#include "libop/ipc/status_page.h"
#include "tests/e2e/views/known_session.h"
#include "tests/e2e/views/tmux.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// "PERCENT SAMPLES", as `opreport -l` has them for a function.
std::string reported(const TestSession& session, const std::string& words,
                     const std::string& name) {
  const std::string report = session.report("-l --merge=all --no-header " + words);
  for (const std::string_view line : split(report, '\n')) {
    const std::vector<std::string_view> fields = split_words(line);
    if (fields.size() < 3 || fields.back() != name) continue;
    return fmt::format("{:.2f}% {}", parse_decimal(fields[1]).value(), fields[0]);
  }
  throw std::runtime_error("opreport does not list " + name);
}

TEST_CASE("optop goes from programs to callers by arrow keys, with opreport's numbers") {
  NEEDS_PROGRAM("tmux");
  const KnownSession session;
  const Tmux optop(session.command("optop", ""));
  optop.expect(fmt::format("TIMER {} samples 77 lost", session.folded("event:TIMER").total()));
  optop.press("Right");
  optop.expect(reported(session, "event:TIMER", "heavy"));
  optop.expect(reported(session, "event:TIMER", "tcp_send"));
  optop.expect("quote\"'\\&amp;\\x1b[31m\\xff");
  optop.expect("名前が長い関数");

  optop.press("Left Down Right");
  optop.expect("Programs › demo");
  optop.expect(reported(session, "event:TIMER image:/src/demo", "mix"));
  optop.expect("2.68% 40 8.70% walk");  // Its total counts each of its recursive stacks once.
  optop.press("/ m i");
  optop.expect("/mi 1 found");
  optop.expect_gone("heavy");
  optop.press("Enter Right");
  optop.expect("76.92% 300 work");
  optop.expect("23.08% 90 walk");
  optop.press("Down Right");
  optop.expect("demo › mix › work");
  optop.expect("1045 heavy");
  optop.press("q");
  optop.expect("exit 0");
  CHECK_THAT(optop.screen(), !Contains("Samples"));
}

TEST_CASE("optop regroups, switches event and steps through history") {
  NEEDS_PROGRAM("tmux");
  const KnownSession session;
  const Tmux optop(session.command("optop", ""));
  optop.expect("Programs");
  for (const char* row : {"364 ~0.04 server 200", "164 ~0.02 pool 201", "364 ~0.04 CPU 1",
                          "364 ~0.04 /system.slice/web.service"}) {
    optop.press("g");
    optop.expect(row);
  }
  const auto samples = [&](const std::string& times) {
    return fmt::format("TIMER {} samples", session.folded("event:TIMER " + times).total());
  };
  optop.press("[");
  optop.expect(samples("since:@1700000005"));
  optop.press("[");
  optop.expect(samples("until:@1700000005"));
  optop.press("-");
  optop.expect(samples("since:@1700000003 until:@1700000005"));
  optop.press("w");
  optop.expect(samples(""));
  optop.press("e");
  optop.expect("page-faults 50 samples");
  optop.press("e");
  optop.expect("OFF_CPU 2.5 s");
}

TEST_CASE("optop reads a long profile again for the axis that a grouping needs") {
  NEEDS_PROGRAM("tmux");
  const KnownSession session;
  const Tmux optop(session.command("optop", "session:long"));
  optop.expect("25.00% 100 ~0.00 server serve");
  optop.press("g");
  optop.expect("25.00% 100 ~0.00 server 200");
  optop.press("g g");
  optop.expect("25.00% 100 ~0.00 CPU 1");
}

TEST_CASE("optop follows the terminal's size, and NO_COLOR") {
  NEEDS_PROGRAM("tmux");
  const KnownSession session;
  const bool colour = GENERATE(true, false);
  const Tmux optop((colour ? "" : "NO_COLOR=1 ") + session.command("optop", ""));
  optop.expect("Hottest function");
  CHECK((optop.screen(true).find("38;5;") != std::string::npos) == colour);
  optop.resize(12, 3);
  optop.expect_gone("server");
  optop.resize(140, 40);
  optop.expect(session.path());
  optop.expect("? help");
  CHECK_THAT(std::string(split(optop.screen(), '\n').at(39)), Contains("? help"));
}

TEST_CASE("optop --batch prints plain text with opreport's numbers") {
  const KnownSession session;
  const std::string words =
      GENERATE("event:TIMER", "session:flat", "event:TIMER since:@1700000007");
  const std::string text = squeezed(output_of(session.command("optop", "-b -n 1 " + words)));
  CHECK_THAT(text, Contains(reported(session, words, "heavy")));
  CHECK_THAT(text, Contains(reported(session, words, "mix")));
  CHECK_THAT(text, !Contains("\033"));
}

TEST_CASE("optop names the cause and the fix of bad input") {
  const KnownSession session;
  const auto [arguments, message] =
      GENERATE(table<std::string, std::string>({{"", "--batch"},
                                                {"-b --group-by=colour", "cgroup"},
                                                {"-b --interval=0", "0.1s"},
                                                {"--iterations=many", "whole number"},
                                                {"-b --event=TIMER", "event:NAME"},
                                                {"-b --session-dir=/absent", "/absent"},
                                                {"-b session:absent", "before"},
                                                {"-b image:absent", "absent"}}));
  const Outcome outcome = run(session.command("optop", arguments));
  CHECK(outcome.status == 1);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, Contains(message));
}

TEST_CASE("optop watches a daemon down to the instruction, pauses, and outlives it") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("tmux");
  const TempDir directory;
  const std::string program = build_workload(directory, "shares.c");
  const TestDaemon daemon;
  const Tmux optop(daemon.command("optop", "--interval=0.2s --window=10m image:" + program));
  optop.expect("optop live");
  output_of(program + " 0.3");
  optop.expect("shares heavy");
  optop.press("Right / h e a v y Enter");
  optop.expect("/heavy 1 found");
  optop.press("Right");
  optop.expect("Called by");
  optop.press("Right");
  optop.expect("› source");
  optop.expect("shares.c");
  optop.press("a");
  optop.expect("Address Instruction");
  optop.expect("ret");

  optop.press("p");
  optop.expect("optop paused");
  optop.press("p");
  optop.expect("optop live");
  daemon.control("--shutdown");
  optop.expect("daemon stopped");
  optop.press("Left Left");
  optop.expect(fmt::format("% {} ", daemon.folded("image:" + program).self("heavy")));
  daemon.control("--start");
  optop.expect("optop live");
}

TEST_CASE("with no daemon optop starts its own, which goes however optop ends") {
  NEEDS_ROOT();
  const TempDir unused;
  const TempDir temporary;
  Background optop(fmt::format("OPROFILE_SESSION_DIR={} TMPDIR={} exec optop -b -d 0.2s",
                               unused.path(), temporary.path()));
  REQUIRE(eventually([&] { return optop.out().find("Hottest function") != std::string::npos; }));
  const auto status =
      read_daemon_status(temporary / list_directory(temporary.path()).at(0) + "/session");
  REQUIRE(status);

  kill(optop.pid(), GENERATE(SIGINT, SIGKILL));
  CHECK(eventually([&] { return !is_alive(status->pid); }));
  CHECK(eventually([&] { return list_directory(temporary.path()).empty(); }));
  CHECK(list_directory(unused.path()).empty());
}

}  // namespace
}  // namespace oprof::test
