#include "tests/e2e/support/lock_waits.h"

#include <map>
#include <nlohmann/json.hpp>

#include "tests/support/catch.h"

namespace oprof::test {
namespace {

// Time blocked below a function, by its stall, and under "all".
std::map<std::string, double> blocked_by_stall(const nlohmann::json& wall,
                                               const std::string& function) {
  std::map<std::string, double> times;
  for (const nlohmann::json& row : wall.at("rows")) {
    if (row.at("state") != "blocked" ||
        row.at("stack").get<std::string>().find(function) == std::string::npos) {
      continue;
    }
    times["all"] += row.at("weight").get<double>();
    if (row.at("stall").is_string()) times[row.at("stall")] += row.at("weight").get<double>();
  }
  return times;
}

}  // namespace

void expect_lock_waits(const TestSession& session, const std::vector<std::string>& locked,
                       const std::vector<std::string>& idle) {
  const nlohmann::json wall = session.json("--wall");
  INFO(session.report("--wall"));
  for (const std::string& name : locked) {
    CAPTURE(name);
    auto times = blocked_by_stall(wall, name);
    CHECK(times["lock"] > 0.8 * times["all"]);
  }
  for (const std::string& name : idle) {
    CAPTURE(name);
    auto times = blocked_by_stall(wall, name);
    CHECK(times["lock"] < 0.5 * times["all"]);
    if (name != "idle_queue" && name != "idle_condition") CHECK(times["unusual"] == 0);
  }
}

}  // namespace oprof::test
