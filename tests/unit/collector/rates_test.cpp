#include <cmath>

#include "daemon/collector/governor.h"
#include "daemon/rings/hit_counter.h"
#include "daemon/rings/timer_periods.h"
#include "daemon/sources/perf/channels.h"
#include "daemon/sources/perf/cpu_clock.h"
#include "daemon/sources/perf/flood_guard.h"
#include "daemon/sources/perf/rate_floor.h"
#include "daemon/sources/perf/rate_keeper.h"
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

TEST_CASE("the budget slows an event only as far as its own rate allows") {
  const auto allowed = [](RateFloor& floor, double hits_per_second) {
    for (int tenths = 0; tenths < 30; ++tenths)
      floor.observe(kSecond / 10, hits_per_second / 10 / floor.limit(4096));
    return floor.limit(4096);
  };
  RateFloor hits(0);
  CHECK(allowed(hits, 40) == 1);
  CHECK(allowed(hits, 5000) == Approx(5000 / kLowestRate));
  CHECK(allowed(hits, 1e6) == 4096);
  CHECK(allowed(hits, 40) == 1);
  RateFloor timer(100);
  CHECK(allowed(timer, 0) == 100 / kLowestRate);
}

TEST_CASE("a kept rate's period stays a small part of the hits, and follows them down again") {
  const double hits_per_second = GENERATE(5e3, 3e6);
  RateKeeper keeper(100, 10);
  for (int tenths = 1; tenths <= 600; ++tenths) {
    keeper.observe(kSecond / 10, hits_per_second / 10);
    REQUIRE(keeper.slowdown() <= std::max(1.0, 0.0021 * tenths * hits_per_second / 10));
  }
  CHECK(hits_per_second / keeper.slowdown() <= 101);
  CHECK(hits_per_second / keeper.slowdown() >= 49);
  for (int seconds = 0; seconds < 180; ++seconds) keeper.observe(kSecond, 10);
  CHECK(keeper.slowdown() == 1);
}

TEST_CASE("a raised count of hits has no small factor, and one that was asked for stays") {
  const Event event{.kind = EventKind::kProbe};
  perf_event_attr attr{};
  attr.sample_period = 1;
  CHECK(slowed_period(event, attr, 1.2) == 1);
  CHECK(slowed_period(event, attr, 2) == 11);
  CHECK(slowed_period(event, attr, 1024) == 1027);
  attr.sample_period = 100;
  CHECK(slowed_period(event, attr, 1) == 100);
  CHECK(slowed_period({.kind = EventKind::kTimer}, attr, 2) == 200);
}

TEST_CASE("a sample weighs the hits since the last, but not those of lost samples") {
  HitCounter hits;
  CHECK(hits.on_sample(11, 11) == 11);
  CHECK(hits.on_sample(15, 503) == 4);       // A new period cut this one short.
  CHECK(hits.on_sample(9015, 503) == 9000);  // One hit that counts many,
  CHECK(hits.on_sample(9015, 503) == 0);     // and its second sample.
  hits.restart();
  CHECK(hits.on_sample(14'045, 503) == 503);
  CHECK(hits.on_sample(14'548, 11) == 503);  // It began before the period fell.
}

TEST_CASE("the rate settles within the overhead budget, and no lower than it must") {
  const double limit = GENERATE(0.2, 1.0);
  OverheadBudget budget;
  budget.set_limit(limit, 997, /*kernel_percent=*/1.2);
  CHECK(1.2 / budget.slowdown() <= limit);
  for (int second = 0; second < 60; ++second) {
    const auto samples = static_cast<std::uint64_t>(8 * 997 / budget.slowdown());
    budget.observe(kSecond, 8 * kSecond, static_cast<Nanoseconds>(samples) * 32 * kMicrosecond);
  }
  CHECK(budget.percent() <= limit);
  CHECK(budget.percent() >= limit / 2);

  CHECK_FALSE(budget.is_out_of_reach());

  for (int second = 0; second < 10; ++second) budget.observe(kSecond, kSecond, kSecond / 10);
  CHECK(997 / budget.slowdown() == Approx(5));
  CHECK(budget.is_out_of_reach());

  budget.set_limit(0, 997, 1.2);
  budget.observe(kSecond, kSecond, kSecond);
  CHECK(budget.slowdown() == 1);
}

// The percentage of a timer's samples that fall in the first fifth of a program's period.
double percent_in_first_fifth(const std::vector<std::uint64_t>& timers, std::uint64_t asked,
                              double program, double phase, int samples) {
  double inside = 0;
  for (const std::uint64_t period : timers) {
    for (std::uint64_t time = period; time <= samples * asked; time += period) {
      inside += std::fmod(static_cast<double>(time) / program + phase, 1.0) < 0.2 ? 1 : 0;
    }
  }
  return 100 * inside / samples;
}

TEST_CASE("a timer at any rate sees a fifth of a round period as a fifth, and keeps its rate") {
  const bool inherited = GENERATE(false, true);
  std::vector<std::uint64_t> rates = {10, 50, 99, 100, 250, 500, 997, 1000, 2000, 4000, 10'000};
  for (std::uint64_t rate = 1005; rate < 1050; ++rate) rates.push_back(rate);
  for (const std::uint64_t rate : rates) {
    const std::uint64_t asked = kSecond / rate;
    const std::vector<std::uint64_t> timers = timer_periods(asked, inherited);
    double together = 0;
    for (const std::uint64_t period : timers) together += 1.0 / period;
    CHECK(together == Approx(1.0 / asked).epsilon(1e-4));
    for (const double program : {1e5, 1e6, 4e6, 1e7, 1e9 / 60, static_cast<double>(asked)}) {
      for (const double phase : {0.1, 0.5, 0.9}) {
        CAPTURE(rate, program, phase);
        CHECK(percent_in_first_fifth(timers, asked, program, phase, 2000) == Approx(20).margin(2));
      }
    }
  }
}

// What a CPU's timers make of a program that works and sleeps, to what it used. As in the kernel, a
// sleep ends at the first interrupt in the 50 microseconds after it is due.
double sampled_part_of_sleeper(std::uint64_t asked, std::uint64_t work, std::uint64_t sleep) {
  constexpr int kRounds = 4000;
  const std::vector<std::uint64_t> timers = timer_periods(asked, /*inherited=*/false);
  std::uint64_t samples = 0;
  std::uint64_t now = 0;
  for (int round = 0; round < kRounds; ++round) {
    const std::uint64_t due = now + work + sleep;
    std::uint64_t wake = due + 50 * kMicrosecond;
    for (const std::uint64_t period : timers) {
      samples += (now + work) / period - now / period;
      wake = std::min(wake, (due / period + 1) * period);
    }
    now = wake + 5 * kMicrosecond;
  }
  return static_cast<double>(samples * asked) / static_cast<double>(kRounds * work);
}

TEST_CASE("a CPU's timer does not pull a program that sleeps a millisecond into step") {
  const std::uint64_t asked = kSecond / GENERATE(997, 1000);
  for (const std::uint64_t sleep : {900 * kMicrosecond, kMillisecond}) {
    double mean = 0;
    for (std::uint64_t work = 40; work < 140; work += 5) {
      const double part = sampled_part_of_sleeper(asked, work * kMicrosecond, sleep);
      CAPTURE(asked, sleep, work);
      CHECK(part > 0.5);
      mean += part / 20;
    }
    CHECK(mean == Approx(1).margin(0.2));
  }
}

TEST_CASE("a clock runs beside counters and events at a rate, and no faster than they do") {
  const auto clock_hz = [](std::initializer_list<Event> events, Target::Kind target) {
    std::vector<ResolvedEvent> resolved;
    resolved.reserve(events.size());
    for (const Event& event : events) resolved.push_back({.event = event});
    return cpu_clock_for(resolved, target).value_or(ResolvedEvent{}).event.frequency_hz;
  };
  const Event slow_counter{.kind = EventKind::kHardware, .frequency_hz = 99};
  const Event fixed_counter{.kind = EventKind::kHardware, .count = 100'000};
  const Event faults{.kind = EventKind::kSoftware, .frequency_hz = 5000};
  const Event probe{.kind = EventKind::kProbe, .count = 1};
  const Target::Kind command = Target::Kind::kCommand;
  CHECK(clock_hz({slow_counter, probe}, command) == 99);
  CHECK(clock_hz({fixed_counter, slow_counter}, command) == 997);
  CHECK(clock_hz({faults}, command) == 997);
  CHECK(clock_hz({fixed_counter}, Target::Kind::kSystem) == 249);
  CHECK(clock_hz({fixed_counter, {.kind = EventKind::kTimer, .count = 100'000}}, command) == 0);
  CHECK(clock_hz({probe, {.kind = EventKind::kOffCpu}}, command) == 0);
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
