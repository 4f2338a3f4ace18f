#include "daemon/collector/round_pace.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

constexpr Nanoseconds kRoundEnd = 100 * kSecond;

RoundPace after_a_round(std::uint64_t execs, std::uint64_t samples) {
  RoundPace pace;
  pace.round_ended({.horizon = kRoundEnd - 100 * kMillisecond});
  pace.round_ended({.horizon = kRoundEnd, .execs = execs, .samples = samples, .cpus = 2});
  return pace;
}

TEST_CASE("a ring that is not watched is drained with time to spare") {
  const Nanoseconds time_to_fill = GENERATE(0, 30, 199, 250, 620, 4000) * kMillisecond;
  const RoundPace::Plan plan = after_a_round(0, GENERATE(0, 200))
                                   .plan({.doorbell_listens = GENERATE(false, true),
                                          .commit_due = kRoundEnd + 4 * kSecond,
                                          .time_to_fill = time_to_fill,
                                          .samples_per_second = 997});
  CHECK((plan.watch_samples || plan.due + 100 * kMillisecond <= kRoundEnd + time_to_fill));
}

TEST_CASE("the files of a program that lives 0.2 s are looked for while it does") {
  RoundPace pace = after_a_round(GENERATE(0, 1, 1000), 0);
  const Nanoseconds started = kRoundEnd + GENERATE(1, 900) * kMillisecond;
  pace.doorbell_rang(started);
  CHECK(pace.plan({.command_lines = GENERATE(false, true)}).due < started + 160 * kMillisecond);
}

TEST_CASE("an idle machine is left to sleep until its next commit") {
  const RoundPace::Plan plan = after_a_round(0, 1).plan({.doorbell_listens = true,
                                                         .commit_due = kRoundEnd + 4 * kSecond,
                                                         .time_to_fill = 250 * kMillisecond,
                                                         .samples_per_second = 997});
  CHECK(plan.due == kRoundEnd + 4 * kSecond);
  CHECK(plan.watch_samples);
}

}  // namespace
}  // namespace oprof::test
