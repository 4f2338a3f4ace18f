#include "control/ocount/tally.h"

#include "control/ocount/formats.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

std::vector<ResolvedEvent> counted_events(const std::vector<std::string>& specs) {
  const Machine with_counters{.pmu_directory = {},
                              .cpu_type = "skl",
                              .try_open = [](const perf_event_attr&, int) { return 0; }};
  return resolve_events(specs, {.counting = true}, with_counters).events;
}

TEST_CASE("the table has OProfile's layout") {
  const auto events = counted_events({"CPU_CLK_UNHALTED"});
  const CountTotal tally = tally_runs({}, events, {{241500867, {{0, 7, 203558131, 5, 5}}}});
  CHECK(format_tally({.command = {"/src/demo"}}, events, tally, 0) ==
        "\nEvents were actively counted for 241500867 nanoseconds.\n"
        "Event counts (actual) for /src/demo:\n"
        "\tEvent                    Count                    % time counted\n"
        "\tCPU_CLK_UNHALTED         203,558,131              100.00\n");
}

TEST_CASE("each CPU's count is scaled by its own share of the time") {
  const auto events = counted_events({"cycles:0:0:1", "branches", "cache-misses"});
  const Measurement run{
      1250 * kMillisecond,
      {{0, 0, 100, 1000, 250}, {0, 1, 30, 1000, 750}, {1, 0, 0, 1000, 0}, {1, 1, 0, 1000, 0}}};
  CountRequest request{.scope = CountScope::kSystem, .format = CountFormat::kBrief};
  CHECK(format_tally(request, events, tally_runs(request, events, {run}), 0) ==
        "\ncycles:0:0:1,440,50.00\nbranches,not counted,0.00\ncache-misses,not supported,0.00\n");

  request.separate = true;
  request.format = CountFormat::kTable;
  CHECK_THAT(format_tally(request, events, tally_runs(request, events, {run}), 0),
             Catch::Contains("for 1.2 seconds.\nEvent counts (scaled) for the whole system:\n") &&
                 Catch::Contains("\tcycles:0:0:1             1         40                       "
                                 "75.00\n"));
}

TEST_CASE("a thread that never ran counted 0, and a huge count stays exact") {
  const auto events = counted_events({"cycles", "instructions"});
  const CountTotal tally =
      tally_runs({}, events, {{1, {{0, 7, 0, 0, 0}, {1, 7, (1ULL << 60) + 1, 9, 9}}}});
  CHECK(tally.rows.at(0).state == CountState::kCounted);
  CHECK(tally.rows.at(1).count == (1ULL << 60) + 1);
  CHECK_FALSE(tally.scaled);
  CHECK(tally.derived.empty());
}

TEST_CASE("an event that some cores lack is scaled only for its turns, and enters no ratio") {
  auto events = counted_events({"branch-misses", "branches", "cache-misses"});
  events[0].partial = events[2].partial = true;
  const CountTotal tally = tally_runs(
      {}, events,
      {{kSecond, {{0, 7, 50, 1000, 995}, {1, 7, 900, 3000, 3000}, {2, 7, 50, 1000, 500}}}});
  CHECK(tally.rows.at(0).count == 50);
  CHECK(tally.rows.at(0).percent_counted == 100);
  CHECK(tally.rows.at(2).count == 100);
  CHECK(tally.derived.empty());
}

TEST_CASE("repeats give the mean and its standard error") {
  std::vector<Measurement> runs;
  for (const std::uint64_t count : {90, 100, 110}) runs.push_back({kSecond, {{0, 7, count, 1, 1}}});
  const CountTotal tally = tally_runs({}, counted_events({"faults"}), runs);
  CHECK(tally.rows.at(0).count == 100);
  CHECK(tally.rows[0].error_percent.value() == Approx(5.7735));  // 10 / sqrt(3)
  CHECK(tally.elapsed_error_percent == 0.0);
}

TEST_CASE("ratios are derived under any name, but not across modes") {
  const auto events = counted_events({"CPU_CLK_UNHALTED", "INST_RETIRED", "LLC_MISSES", "LLC_REFS",
                                      "branch-misses:0:0:1", "branches"});
  Measurement run{kSecond};
  for (const std::uint64_t count : {2000, 3000, 5, 40, 1, 100}) {
    run.readings.push_back({run.readings.size(), 7, count, 1, 1});
  }
  const CountRequest request{.command = {"/a"}};
  CHECK_THAT(format_tally(request, events, tally_runs(request, events, {run}), 0),
             Catch::EndsWith("Derived:\n\t1.50 instructions per cycle\n"
                             "\t12.50% of cache references missed\n"));
}

}  // namespace
}  // namespace oprof::test
