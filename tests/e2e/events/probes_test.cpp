#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>

#include <csignal>

#include "libop/base/text.h"
#include "tests/e2e/events/known_counts.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Catch::Contains;

void check_callers(const TestSession& session, const KnownCounts& known, const std::string& event,
                   const std::string& function, std::uint64_t unit) {
  CAPTURE(event);
  std::uint64_t often = 0;
  std::uint64_t seldom = 0;
  const Folded folded = session.folded(fmt::format("event:{} image:{}", event, known.program));
  for (const FoldedStack& stack : folded.stacks) {
    if (!stack.passes_through(function) || stack.truncated) continue;
    if (stack.passes_through("often")) often += stack.number;
    if (stack.passes_through("seldom")) seldom += stack.number;
  }
  CHECK(often == 3 * unit);
  CHECK(seldom == unit);
}

void check_all_callers(const TestSession& session, const KnownCounts& known, std::uint64_t unit) {
  check_callers(session, known, "page-faults", "touch_page", unit);
  check_callers(session, known, known.tracepoint, "cause", unit);
  check_callers(session, known, known.uprobe, "probed", unit);
  check_callers(session, known, known.watchpoint, "write_watched", unit);
}

// Few enough hits that the rings hold them all, however late they are read.
TEST_CASE("operf records every fault and probe hit, with its callers") {
  NEEDS_PROBES();
  const KnownCounts known;
  const Recorded session(
      fmt::format("-g -e page-faults:1,{} {} 2 tree", known.probes, known.program));
  check_all_callers(session, known, 3 * 2);
}

TEST_CASE("opcontrol records every probe hit, with its callers") {
  NEEDS_PROBES();
  const KnownCounts known;
  const TestDaemon daemon(fmt::format("--callgraph=32 -e {} -e {} -e {} --start", known.tracepoint,
                                      known.uprobe, known.watchpoint));
  output_of(known.program + " 3");
  daemon.control("--dump");
  check_callers(daemon, known, known.tracepoint, "cause", 3);
  check_callers(daemon, known, known.uprobe, "probed", 3);
  check_callers(daemon, known, known.watchpoint, "write_watched", 3);
}

TEST_CASE("probe hits are counted once while the settings change") {
  NEEDS_PROBES();
  const TempDir directory;
  const std::string program = build_workload(directory, "strain.c", "-O2 -pthread");
  const TestDaemon daemon(fmt::format("-e uprobe:{}:tick --start", program));
  Background ticker("exec " + program + " ticks 1000 1000");
  for (int change = 1; change <= 10; ++change)
    daemon.control(fmt::format("--callgraph={}", change % 2 * 8));
  REQUIRE(ticker.wait().status == 0);
  daemon.control("--dump");
  CHECK(daemon.folded().self("tick") == 1000);
}

TEST_CASE("opcontrol records every page fault") {
  NEEDS_ROOT();
  const KnownCounts known;
  const TestDaemon daemon("--event=page-faults:1 --start");
  output_of(known.program + " 100");
  daemon.control("--dump");
  CHECK(daemon.folded("image:" + known.program).self("touch_page") == 400);
}

TEST_CASE("a probe with a count takes one hit in that many") {
  NEEDS_PROBES();
  const KnownCounts known;
  const Recorded session(
      fmt::format("-e {}:10 taskset -c {} {} 250", known.uprobe, ::sched_getcpu(), known.program));
  CHECK(session.folded().self("probed") == 100);
}

TEST_CASE("a watchpoint misses no writes while its count is raised", "[serial]") {
  NEEDS_PROBES();
  const KnownCounts known;
  const Recorded session(
      fmt::format("-s -e {}:99Hz {} 20000 writes", known.watchpoint, known.program));
  const auto column = session.json("image:" + known.program)["columns"][0];
  CHECK(column["samples"] < 15'000);
  CHECK(column["weight"].get<double>() == Approx(20'000).epsilon(0.03));
}

TEST_CASE("a watchpoint that is given a rate misses no short process") {
  NEEDS_PROBES();
  const KnownCounts known;
  const Recorded session(
      fmt::format("-e {}:99Hz sh -c 'for i in $(seq 300); do {} 50 writes; done'", known.watchpoint,
                  known.program));
  CHECK(session.json("image:" + known.program)["columns"][0]["weight"] == 300 * 50);
}

TEST_CASE("the daemon's own system calls are not sampled") {
  NEEDS_PROBES();
  const TestDaemon daemon("--event=raw_syscalls:sys_enter --start");
  daemon.control("--dump");
  daemon.control("--stop");
  CHECK(daemon.folded().of_comm("opcontrol") > 0);
  const std::string own = fmt::format("--format=folded tgid:{}", daemon.pid());
  CHECK(run(daemon.command("opreport", own)).out.empty());
}

TEST_CASE("a uprobe is gone from running programs after kill -9") {
  NEEDS_PROBES();
  const KnownCounts known;
  const Background target("exec " + known.program + " 1 gated");
  REQUIRE(eventually([&] { return is_stopped(target.pid()); }));
  const auto address =
      parse_unsigned(output_of("nm " + known.program + " | grep ' probed$'").substr(0, 16), 16);
  const UniqueFd memory(::open(fmt::format("/proc/{}/mem", target.pid()).c_str(), O_RDONLY));
  const auto instruction = [&] {
    std::uint32_t word = 0;
    REQUIRE(::pread(memory.get(), &word, sizeof word, address.value()) == sizeof word);
    return word;
  };
  const std::uint32_t original = instruction();

  const TestDaemon daemon("--event=" + known.uprobe + " --start");
  CHECK(instruction() != original);
  ::kill(daemon.pid(), SIGKILL);
  CHECK(eventually([&] { return instruction() == original; }));
  CHECK_THAT(Tracepoints().read("uprobe_events").value(), !Contains(known.program));
}

TEST_CASE("a uprobe finds C++ functions, and never guesses between them") {
  NEEDS_PROBES();
  const TempDir directory;
  directory.write("app.cpp", R"(
    namespace shop { struct Cart { static void pay(); }; void Cart::pay() {} }
    void add(int) {}
    void add(double) {}
    int main() { shop::Cart::pay(); add(1); add(2); add(0.5); })");
  output_of("c++ app.cpp -o app", directory.path());
  const auto count = [&](const std::string& symbol) {
    return run(fmt::format("ocount -b -e {} ./app", quote("uprobe:app:" + symbol)),
               directory.path());
  };
  CHECK_THAT(count("shop::Cart::pay").out, Contains("/app:shop::Cart::pay,1,"));
  CHECK_THAT(count("add(int)").out, Contains(",2,"));
  CHECK_THAT(count("add").err, Contains("2 functions called add") && Contains("add(double)"));
  CHECK_THAT(count("shop::Cart::pey").err, Contains("did you mean shop::Cart::pay"));
}

}  // namespace
}  // namespace oprof::test
