#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <future>
#include <memory>
#include <nlohmann/json.hpp>

#include "tests/e2e/collector/stored.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

std::string build_incident(const TempDir& work) {
  return build_workload(work, "incident.c", "-O1 -g -pthread");
}

// The row must agree with the workload's own clock, and its command must show the function.
void check_spike(const nlohmann::json& row, const Recorded& session, const std::string& function) {
  INFO(row.dump());
  CHECK(row.at("symbol") == function);
  CHECK_THAT(row.at("program").get<std::string>(), Catch::EndsWith("/incident"));
  for (const char* edge : {"begin", "end"}) {
    CHECK(row.at(edge).get<double>() - printed_number(session.operf.out, edge) ==
          Approx(0).margin(0.3));
  }
  CHECK_THAT(output_of(row.at("command").get<std::string>()), Catch::Contains(function));
}

TEST_CASE("opreport --spikes finds one burst, and nothing in a steady or periodic load",
          "[serial]") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string program = build_incident(work);
  const auto record = [&](const char* mode) {
    return std::async(std::launch::async, [&program, mode] {
      return std::make_unique<Recorded>(fmt::format("-e TIMER -g {} {}", program, mode));
    });
  };
  std::array calm = {record("steady"), record("periodic")};
  const auto burst = record("burst").get();
  for (auto& recording : calm) {
    const auto session = recording.get();
    CHECK(session->json("--spikes").at("rows") == nlohmann::json::array());
    CHECK_THAT(session->report("--spikes"), Catch::Contains("Nothing unusual"));
  }
  const nlohmann::json rows = burst->json("--spikes").at("rows");
  REQUIRE(rows.size() == 1);
  check_spike(rows[0], *burst, "compact");
  CHECK_THAT(burst->report("--spikes"), Catch::Contains("CPU time by incident, in compact"));
  CHECK_THAT(burst->report("--spikes --format=csv"), Catch::StartsWith("begin,end,kind,"));
  CHECK_THAT(burst->report("--spikes --step=1s"), Catch::Contains("select more time"));
}

TEST_CASE("opreport --spikes finds the wait for a lock among idle threads") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir work;
  const Recorded session("--wall " + build_incident(work) + " lock");
  const nlohmann::json rows = session.json("--spikes").at("rows");
  const auto is_blocked = [](const nlohmann::json& row) { return row.at("runnable") == false; };
  const auto worst = std::find_if(rows.begin(), rows.end(), is_blocked);
  REQUIRE(worst != rows.end());
  check_spike(*worst, session, "lock_table");
  CHECK(worst->at("weight").get<double>() == Approx(4 * 1.5e9).epsilon(0.25));
}

}  // namespace
}  // namespace oprof::test
