#include "report/analysis/spikes.h"

#include <fmt/format.h>

#include <functional>
#include <random>

#include "report/analysis/episodes.h"
#include "tests/support/catch.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

using SpikeRows = std::vector<std::string>;
using LoadAtTick = std::function<double(int tick)>;  // In CPUs, or in threads that wait.

LoadAtTick steady(double load) {
  return [=](int) { return load; };
}
LoadAtTick during(int begin, int end, double inside, double outside = 0) {
  return [=](int tick) { return tick >= begin && tick < end ? inside : outside; };
}

// A machine that is recorded for 30 s.
class Machine {
 public:
  static constexpr int kTicks = 300;

  void runs(const std::string& program, const std::vector<std::string>& stack,
            const LoadAtTick& load) {
    for (int tick = 0; tick < kTicks; ++tick) {
      if (load(tick) == 0) continue;
      const std::uint64_t samples = std::poisson_distribution<>(100 * load(tick))(random_);
      builder_.add(
          {.stack = stack, .samples = samples, .application = program, .at = tick * kTick});
    }
  }
  void waits(const std::string& program, const std::vector<std::string>& stack,
             const LoadAtTick& load, const std::string& state = "blocked") {
    const EventId event = builder_.event({.name = "OFF_CPU", .kind = EventKind::kOffCpu});
    for (int tick = 0; tick < kTicks; ++tick) {
      if (load(tick) == 0) continue;
      builder_.add({.stack = stack,
                    .samples = 0,
                    .weight = static_cast<std::uint64_t>(load(tick) * kTick),
                    .event = event,
                    .application = program,
                    .at = tick * kTick,
                    .subject = state});
    }
  }

  void writes(const std::string& program, const LoadAtTick& bytes) {
    const EventId event = builder_.event({.name = "IO_WRITTEN", .kind = EventKind::kIoWritten});
    for (int tick = 0; tick < kTicks; ++tick) {
      if (bytes(tick) == 0) continue;
      builder_.add({.stack = {"save"},
                    .weight = static_cast<std::uint64_t>(bytes(tick)),
                    .event = event,
                    .application = program,
                    .at = tick * kTick});
    }
  }

  void faults(const std::string& program, const LoadAtTick& hits, const LoadAtTick& period) {
    const EventId event =
        builder_.event({.name = "page-faults", .kind = EventKind::kSoftware, .frequency_hz = 99});
    for (int tick = 0; tick < kTicks; ++tick) {
      if (hits(tick) == 0) continue;
      builder_.add({.stack = {"touch"},
                    .samples = static_cast<std::uint64_t>(hits(tick) / period(tick)),
                    .weight = static_cast<std::uint64_t>(hits(tick)),
                    .event = event,
                    .application = program,
                    .at = tick * kTick});
    }
  }

  [[nodiscard]] SpikeRows rows(const std::function<void(Profile&)>& edit = {}) const {
    Profile profile = builder_.build();
    profile.coverage = profile.timed_coverage = {{kProfileStart, kProfileStart + kTicks * kTick}};
    if (edit) edit(profile);
    const Functions functions(profile);
    SpikeRows rows;
    for (const Spike& spike : find_spikes(functions, kTick).spikes) {
      rows.push_back(fmt::format("{}-{} {} {} {} {}", (spike.time.begin - kProfileStart) / kTick,
                                 (spike.time.end - kProfileStart) / kTick,
                                 spike_kind_name(spike.kind), profile.events[spike.event].name,
                                 profile.images[spike.program].path,
                                 functions.name(spike.function)));
    }
    return rows;
  }

 private:
  ProfileBuilder builder_;
  std::mt19937 random_{1};
};

TEST_CASE("spikes: each burst is one row, the worst first, with the function that is new in it") {
  Machine machine;
  machine.runs("/app", {"main", "serve", "spin"}, steady(GENERATE(0.5, 0.05)));
  CHECK(machine.rows().empty());
  machine.runs("/app", {"main", "compact", "spin"}, during(50, 60, 1));
  machine.runs("/backup", {"main", "pack", "/lib/libc.so!memcpy"}, during(200, 230, 2));
  CHECK(machine.rows() ==
        SpikeRows{"200-230 burst TIMER /backup pack", "50-60 burst TIMER /app compact"});
}

TEST_CASE("spikes: a function is new though it began and ended within the steps beside its burst") {
  Machine machine;
  machine.runs("/app", {"main", "serve", "spin"}, steady(0.07));
  machine.runs("/app", {"main", "compact", "spin"}, during(50, 56, 1));
  // In so short a recording, these two steps alone would make it a function of the usual time.
  machine.runs("/app", {"main", "compact", "spin"}, during(49, 50, 0.35));
  machine.runs("/app", {"main", "compact", "spin"}, during(56, 57, 0.35));
  const auto shorten = [](Profile& profile) {
    const TimeRange time{kProfileStart + 30 * kTick, kProfileStart + 75 * kTick};
    profile.coverage = profile.timed_coverage = {time};
    std::erase_if(profile.counts,
                  [&](const Count& it) { return it.time < time.begin || it.time >= time.end; });
  };
  CHECK(machine.rows(shorten) == SpikeRows{"50-56 burst TIMER /app compact"});
}

TEST_CASE("spikes: a burst may fill more than half of the time, but not nearly all") {
  const int margin = GENERATE(60, 25);
  Machine machine;
  machine.runs("/app", {"main", "work"}, during(margin, Machine::kTicks - margin, 1));
  CHECK(machine.rows() == (margin == 60 ? SpikeRows{"60-240 burst TIMER /app work"} : SpikeRows{}));
}

TEST_CASE("spikes: those whom a burst holds up are part of its row") {
  Machine machine;
  machine.runs("/app", {"main", "serve"}, during(100, 120, 0.2, 1));
  CHECK(machine.rows() == SpikeRows{"100-120 dip TIMER /app serve"});
  machine.waits("/app", {"main", "serve"}, during(100, 120, 4), "runnable");
  machine.runs("/hog", {"main", "burn"}, during(100, 120, 1.8));
  CHECK(machine.rows() == SpikeRows{"100-120 burst TIMER /hog burn"});
}

TEST_CASE("spikes: a stack that is new shows, though the load stays the same") {
  Machine machine;
  machine.runs("/app", {"main", "serve"}, during(100, 120, 0, 1));
  machine.runs("/app", {"main", "rehash"}, during(100, 120, 1));
  CHECK(machine.rows() == SpikeRows{"100-120 new TIMER /app rehash"});
}

TEST_CASE("spikes: a wait for a lock shows among a hundred idle threads, and explains the dip") {
  const int end = GENERATE(130, Machine::kTicks);
  const int begin = end - 30;
  Machine machine;
  machine.runs("/db", {"main", "query"}, during(begin, end, 0, 0.4));
  machine.waits("/db", {"main", "next_query", "wait", "kallsyms!schedule"},
                during(begin, end, 100, 103.6));
  machine.waits("/db", {"main", "query", "lock_table", "wait", "kallsyms!schedule"},
                during(begin, end, 4));
  machine.waits("/sleep", {"main", "nanosleep"}, during(10, 90, 1));
  CHECK(machine.rows() == SpikeRows{fmt::format("{}-{} new OFF_CPU /db lock_table", begin, end)});
}

TEST_CASE("spikes: bytes are work, and a few of them are no news") {
  Machine machine;
  machine.writes("/logger", during(50, 60, 4096));
  CHECK(machine.rows().empty());
  machine.writes("/dd", during(100, 120, 1e7));
  CHECK(machine.rows() == SpikeRows{"100-120 burst IO_WRITTEN /dd save"});
}

TEST_CASE("spikes: hits are sized by the recorded time, however many were sampled at the start") {
  Machine machine;
  const LoadAtTick period = during(0, 5, 1, 50);
  machine.faults("/app", steady(10'000), period);
  machine.faults("/tool", during(50, 55, 2000), period);  // A tenth of a second's worth.
  CHECK(machine.rows().empty());
  machine.faults("/batch", during(100, 120, 20'000), period);
  CHECK(machine.rows() == SpikeRows{"100-120 burst page-faults /batch touch"});
}

TEST_CASE("spikes: a sleep counts in a command, but not on a whole machine") {
  Machine machine;
  machine.runs("/app", {"main", "serve"}, steady(0.5));
  machine.waits("/app", {"back_off", "/lib/libc.so.6!clock_nanosleep", "kallsyms!do_nanosleep"},
                during(100, 120, 2));
  CHECK(machine.rows([](Profile& profile) { profile.system_wide = false; }) ==
        SpikeRows{"100-120 burst OFF_CPU /app back_off"});
  CHECK(machine.rows([](Profile& profile) { profile.system_wide = true; }).empty());
}

TEST_CASE("spikes: a parked thread that wakes once is no news") {
  Machine machine;
  machine.runs("/app", {"main", "serve"}, steady(0.5));
  machine.waits("/app", {"?"}, during(0, 220, 1), "parked");
  machine.waits("/app", {"worker", "next_job"}, during(220, Machine::kTicks, 1));
  CHECK(machine.rows().empty());
}

TEST_CASE("spikes: a periodic load has none, and does not hide one") {
  const int period = GENERATE(3, 10, 23, 70);
  const double duty = GENERATE(0.15, 0.5, 0.8);
  CAPTURE(period, duty);
  Machine machine;
  machine.runs("/app", {"main", "batch"},
               [=](int tick) { return (tick + 4) % period < duty * period ? 1 : 0; });
  CHECK(machine.rows().empty());
  machine.runs("/app", {"main", "stray"}, during(151, 161, 1));
  const SpikeRows rows = machine.rows();
  REQUIRE(rows.size() == 1);
  CHECK_THAT(rows[0], Catch::StartsWith("151-161") && Catch::EndsWith("stray"));
}

TEST_CASE("spikes: a start, an end, a gap and lost samples are no dips") {
  Machine machine;
  machine.runs("/app", {"main", "load"}, during(20, 26, 1));
  machine.runs("/app", {"main", "serve"},
               [](int tick) { return tick < 26 || tick / 20 == 5 || tick >= 280 ? 0 : 1; });
  const TimeRange hole{kProfileStart + 100 * kTick, kProfileStart + 120 * kTick};
  CHECK(machine.rows() == SpikeRows{"100-120 dip TIMER /app serve"});
  CHECK(machine.rows([&](Profile& profile) { profile.lossy_ranges = {{hole, 2000, 0}}; }).empty());
  CHECK(machine
            .rows([&](Profile& profile) {
              const TimeRange all = profile.range();
              profile.coverage =
                  profile.timed_coverage = {{all.begin, hole.begin}, {hole.end, all.end}};
            })
            .empty());
  // The CPU clock of other events ran in the timer's place.
  CHECK(machine
            .rows([&](Profile& profile) {
              const TimeRange all = profile.range();
              profile.host_coverage[0].by_events = {
                  {{"TIMER"}, {{all.begin, hole.begin}, {hole.end, all.end}}},
                  {{"CPU_CLOCK"}, {hole}}};
            })
            .empty());
}

TEST_CASE("spikes: time that lost its samples or its stacks does not make the rest a burst") {
  Machine machine;
  const auto outside = during(20, 200, 0, 1);
  machine.runs("/app", {"main", "serve"}, outside);
  const TimeRange hole{kProfileStart + 20 * kTick, kProfileStart + 200 * kTick};
  CHECK(machine.rows([&](Profile& profile) { profile.lossy_ranges = {{hole, 18'000}}; }).empty());

  Machine waiting;
  waiting.runs("/app", {"main", "serve"}, steady(0.5));
  waiting.waits("/app", {"main", "take", "read"}, during(20, 200, 0, 8));
  waiting.waits("/app", {"read"}, during(20, 200, 8));
  CHECK(waiting
            .rows([](Profile& profile) {
              for (Count& count : profile.counts) {
                if (count.callers < kStackRoots) count.callers = stack_root(StackEnd::kStackLost);
              }
            })
            .empty());
}

std::vector<Episode> episodes_in(const std::vector<double>& samples, bool downward) {
  return unusual_episodes(samples, usual_level(samples), {downward, 20, 1});
}

TEST_CASE("spikes: chance alone makes no episode, and a burst in few samples is still one") {
  std::mt19937 random(2);
  const double mean = GENERATE(0.05, 1, 3, 10);
  CAPTURE(mean);
  int false_alarms = 0;
  int found = 0;
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<double> samples(600);
    for (double& count : samples) count = std::poisson_distribution<>(mean)(random);
    false_alarms +=
        static_cast<int>(episodes_in(samples, false).size() + episodes_in(samples, true).size());
    for (int step = 300; step < 330; ++step)
      samples[step] += std::poisson_distribution<>(mean + 3)(random);
    const std::vector<Episode> bursts = episodes_in(samples, false);
    found += bursts.size() == 1 && bursts[0].begin < 320 && bursts[0].end > 310 ? 1 : 0;
  }
  CHECK(false_alarms == 0);
  CHECK(found >= 90);
}

TEST_CASE("spikes: pulses are one episode if they cluster, and routine if they never stop") {
  const auto pulses_at = [](const std::vector<int>& starts) {
    std::vector<double> samples(600);
    for (const int start : starts) std::fill_n(samples.begin() + start, 5, 50);
    return episodes_in(samples, false).size();
  };
  CHECK(pulses_at({40, 95, 330, 560}) == 4);
  CHECK(pulses_at({100, 112, 130, 141, 160}) == 1);
  CHECK(pulses_at({10, 50, 130, 155, 260, 330, 345, 470, 560}) == 0);
}

}  // namespace
}  // namespace oprof::test
