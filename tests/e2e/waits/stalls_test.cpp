#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>
#include <set>

#include "libop/base/time.h"
#include "tests/e2e/waits/waiting.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Catch::Contains;

struct StallRun {
  int pid = 0;
  std::string out;
  std::string within;  // A range between two commits that the waits outlast.
};

StallRun run_stalls(const TestDaemon& daemon, const std::string& program) {
  const Background workload("exec " + program);
  const auto await = [&](const char* word) {
    REQUIRE(eventually([&] { return workload.out().find(word) != std::string::npos; }));
  };
  // Between two commits that it outlasts, a wait is stored as parked.
  await("held");
  daemon.control("--dump");
  const WallTime first_commit = wall_now();
  let_time_pass(1200 * kMillisecond);
  const WallTime second_commit = wall_now();
  daemon.control("--dump");
  kill(workload.pid(), SIGUSR1);
  await("done");
  daemon.control("--dump");
  return {workload.pid(), workload.out(),
          fmt::format(" since:{} until:{}", epoch_time(first_commit + 200 * kMillisecond),
                      epoch_time(second_commit - 200 * kMillisecond))};
}

TEST_CASE("threads that stalled among idle ones lead --wall, and are parked in no range") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir directory;
  const std::string program = build_workload(directory, "stall.c");
  const TestDaemon daemon("--event=OFF_CPU --callgraph=64 --start --image=" + program);
  daemon.control("--dump");  // The first is slow, as it reads every program that waits.
  // A kernel may pass a switch without running our program, and that wait then loses its stack.
  const auto lost_a_stack = [&](const StallRun& run) {
    const nlohmann::json waits =
        daemon.json(fmt::format("--wall tgid:{}", run.pid)).at("longest_waits");
    return std::ranges::any_of(waits, [](const nlohmann::json& wait) {
      return wait.at("weight") > kSecond &&
             wait.at("stack").dump().find("[truncated]") != std::string::npos;
    });
  };
  StallRun workload = run_stalls(daemon, program);
  for (int again = 0; again < 2 && lost_a_stack(workload); ++again)
    workload = run_stalls(daemon, program);
  const auto truth = truths_of(workload.out);
  const std::string process = fmt::format(" tgid:{}", workload.pid);

  const nlohmann::json whole = daemon.json("--wall" + process);
  for (const std::string& selection : {process, process + workload.within}) {
    const nlohmann::json wall = daemon.json("--wall" + selection);
    const std::string text = daemon.report("--wall" + selection);
    INFO(workload.out << text);
    std::set<std::string> stalls;
    for (const std::size_t row : {0, 1}) {
      const nlohmann::json& stall = wall.at("stalls").at(row);
      stalls.insert(stall.at("stall").get<std::string>());
      CHECK(stall.at("threads") == 4);
      CHECK(stall.at("waker") == fmt::format("stall:{}", workload.pid));
      CHECK_THAT(stall.at("stack").get<std::string>(),
                 Contains(stall.at("stall") == "lock" ? "update_row" : "await_reply"));
    }
    CHECK(stalls == std::set<std::string>{"lock", "unusual"});
    CHECK_THAT(text.substr(0, text.find("longest single")),
               Contains("update_row < worker") && Contains("await_reply < client"));

    for (std::size_t row = 0; row < 8; ++row) {
      const nlohmann::json& wait = wall.at("longest_waits").at(row);
      const std::string tid = wait.at("tid").dump();
      const double length = wait.at("weight");
      // The thread's own clock includes its wait for a CPU.
      const double runnable = sum_of(whole, "weight", {{"tid", tid}, {"state", "runnable"}});
      CHECK(length <= truth.at("wait" + tid));
      CHECK(length >= 0.99 * truth.at("wait" + tid) - runnable);
      CHECK(wait.at("end").get<double>() ==
            Approx(truth.at("end" + tid)).epsilon(0).margin(0.06 + runnable / kSecond));
      CHECK(sum_of(wall, "weight", {{"tid", tid}, {"state", "blocked"}}) >= 0.7 * kSecond);
    }
    for (const char* place : {"update_row", "await_reply"}) {
      CHECK(sum_of(wall, "weight", {{"state", "parked"}, {"stack", place}}) == 0);
      CHECK(daemon.folded(selection).through(place) >= 4 * 0.7 * kSecond);
    }
    CHECK(sum_of(wall, "weight", {{"comm", "ticker"}, {"stall", "unusual"}}) == 0);
  }
}

}  // namespace
}  // namespace oprof::test
