#include "daemon/collector/channels.h"
#include "daemon/collector/governor.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

void flood_for(FloodGuard& guard, double hits_per_second, int tenths) {
  for (int i = 0; i < tenths; ++i) {
    guard.observe(kSecond / 10, static_cast<std::uint64_t>(hits_per_second / 10 / guard.slowdown()),
                  false);
  }
}

TEST_CASE("a burst is taken whole, a flood is slowed, and the period comes back after it") {
  FloodGuard guard(20'000, 1'000'000);
  flood_for(guard, 3e6, 3);
  CHECK(guard.slowdown() == 1);
  flood_for(guard, 3e6, 100);
  CHECK(3e6 / guard.slowdown() <= 20'000);
  CHECK(3e6 / guard.slowdown() >= 2'500);
  flood_for(guard, 100, 600);
  CHECK(guard.slowdown() == 1);
}

TEST_CASE("the rate settles within the overhead budget, and no lower than it must") {
  const double limit = GENERATE(0.2, 1.0);
  OverheadBudget budget;
  budget.set_limit(limit, 997);
  for (int second = 0; second < 60; ++second) {
    const auto samples = static_cast<std::uint64_t>(8 * 997 / budget.slowdown());
    budget.observe(kSecond, 8 * kSecond, static_cast<Nanoseconds>(samples) * 20 * kMicrosecond,
                   samples);
  }
  CHECK(budget.percent() <= limit);
  CHECK(budget.percent() >= limit / 2);

  CHECK_FALSE(budget.is_out_of_reach());

  for (int second = 0; second < 10; ++second) budget.observe(kSecond, kSecond, kSecond / 10, 0);
  CHECK(997 / budget.slowdown() == Approx(5));
  CHECK(budget.is_out_of_reach());

  budget.set_limit(0, 997);
  budget.observe(kSecond, kSecond, kSecond, 0);
  CHECK(budget.slowdown() == 1);
}

TEST_CASE("weights make up for the time that a counter was off, CPU by CPU") {
  const std::uint64_t second = kSecond;
  const Multiplexing shared =
      compare_counter_times({{0, {second, second}}, {1, {second, second}}},
                            {{0, {5 * second, 2 * second}}, {1, {5 * second, 5 * second}}});
  CHECK(shared.scales == std::map<int, double>{{0, 4.0}});
  CHECK(shared.share_running == 5.0 / 8);

  const Multiplexing never = compare_counter_times({}, {{0, {second, 0}}});
  CHECK(never.scales.empty());
  CHECK(never.share_running == 0.0);
  CHECK_FALSE(compare_counter_times({{0, {second, 0}}}, {{0, {second, 0}}}).share_running);
}

}  // namespace
}  // namespace oprof::test
