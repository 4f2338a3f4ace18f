#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "tests/e2e/collector/stored.h"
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

TEST_CASE("a timer of other modes is another event, and --image is told of") {
  NEEDS_ROOT();
  const Background spinner("exec sh -c 'while :; do :; done'");
  const TestDaemon daemon("--start --event=TIMER");
  let_time_pass(kSecond);
  daemon.control("--event=TIMER:997Hz:0:0:1");
  const WallTime changed = wall_now();
  let_time_pass(kSecond);
  const std::string its = fmt::format("--timeline --step=1h tgid:{}", spinner.pid());
  const nlohmann::json steps = daemon.json(its);
  const nlohmann::json all = steps["coverage"].at(0);
  double recorded = 0;
  for (const nlohmann::json& step : steps["rows"]) recorded += step["recorded_ns"].get<double>();
  CHECK(recorded / kSecond ==
        Approx(all["end"].get<double>() - all["begin"].get<double>()).margin(0.2));
  CHECK(daemon.json(its + " since:" + epoch_time(changed))["rows"].back()["load"] > 0.1);

  CHECK_THAT(daemon.report(""), !Catch::Contains("--image"));
  daemon.control("--image=/bin/true");
  CHECK_THAT(daemon.report(""), Catch::Contains("--image kept only"));
}

// Many of these threads are in a wait at a stop, and end another just as sampling starts again.
TEST_CASE("no wait lasts through a pause") {
  NEEDS_EVENT("OFF_CPU");
  const Background busy(
      "exec python3 -c 'import os, threading, time\n"
      "def relay(pipe):\n"
      "    while True: os.read(pipe, 1)\n"
      "pipes = [os.pipe() for _ in range(4)]\n"
      "for pipe in pipes: threading.Thread(target=relay, args=pipe[:1]).start()\n"
      "while True:\n"
      "    for pipe in pipes: os.write(pipe[1], b\"x\")\n"
      "    time.sleep(0.0002)'");
  const TestDaemon daemon("--start --event=OFF_CPU --event=SYSCALL_TIME --event=IO_TIME");
  for (int pause = 0; pause < 3; ++pause) {
    daemon.control("--stop");
    let_time_pass(700 * kMillisecond);
    daemon.control("--start");
  }
  const Stored stored(daemon.path(), {"tgid:" + std::to_string(busy.pid())});
  std::map<std::string, Nanoseconds> longest;
  for (const Count& count : stored.counts) {
    Nanoseconds& known = longest[stored.events[count.event].name];
    known = std::max(known, static_cast<Nanoseconds>(count.longest));
  }
  CHECK(longest.size() == 3);
  for (const auto& [event, time] : longest) {
    INFO(event);
    CHECK(time < 700 * kMillisecond);
  }
}

TEST_CASE("waits end with the settings that had them, and go on under the next") {
  NEEDS_EVENT("OFF_CPU");
  const Background sleeper(
      "exec python3 -c 'import os, time\nwhile True: os.read(0, 1); time.sleep(0.001)' </dev/zero");
  const TestDaemon daemon(
      "--start --event=OFF_CPU --event=SYSCALL_TIME --event=LOCK_WAIT --event=IO_TIME");
  let_time_pass(500 * kMillisecond);
  daemon.control("--event=OFF_CPU");
  let_time_pass(500 * kMillisecond);
  const nlohmann::json steps = daemon.json("--timeline --step=0.1s event:IO_TIME");
  for (const nlohmann::json& step : steps["rows"]) CHECK(step["recorded_ns"] != 0);
}

}  // namespace
}  // namespace oprof::test
