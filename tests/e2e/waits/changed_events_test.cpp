#include <nlohmann/json.hpp>

#include "tests/e2e/waits/waiting.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

TEST_CASE("an event that was on for a part of the time is not taken for zero in the rest") {
  NEEDS_EVENT("OFF_CPU");
  const Background sleeper("exec sleep 100");
  const TestDaemon daemon("--start --event=TIMER:10Hz");
  output_of("sleep 1.5");
  daemon.control("--event=OFF_CPU");
  output_of("sleep 1");
  daemon.control("--shutdown");
  const std::string its = " event:OFF_CPU tgid:" + std::to_string(sleeper.pid());

  const nlohmann::json steps = daemon.json("--timeline --step=1h" + its);
  double recorded = 0;
  for (const nlohmann::json& step : steps["rows"]) {
    recorded += step["recorded_ns"].get<double>() / kSecond;
  }
  const nlohmann::json all = steps["coverage"].at(0);
  CHECK(recorded >= 0.9);
  CHECK(recorded <= all["end"].get<double>() - all["begin"].get<double>() - 1.4);
  CHECK_THAT(daemon.report(its), Catch::Contains("OFF_CPU was on for only"));

  const nlohmann::json walled = daemon.json("--wall" + its)["coverage"].at(0);
  CHECK(walled["begin"].get<double>() >= all["begin"].get<double>() + 1.4);
}

}  // namespace
}  // namespace oprof::test
