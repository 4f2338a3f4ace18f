#include "control/operf/closing.h"

#include "libop/base/text.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

// A command that took 1.5 s in user mode and 0.5 s in the kernel.
RunFacts run_with(EventKind kind, std::uint64_t samples) {
  const Nanoseconds sampled = kind == EventKind::kSoftware ? -1 : samples * kMillisecond;
  RunFacts facts{
      .settings = {.events = {{.event = {.kind = kind, .frequency_hz = 1000}, .spec = "E"}}},
      .statistics = {.sampled_cpu_time = sampled, .clock_period = kMillisecond},
      .command = CpuTimes{1500 * kMillisecond, 500 * kMillisecond}};
  facts.statistics.samples = samples;
  return facts;
}

std::string closing_text(const RunFacts& facts) { return join(closing_lines(facts), "\n"); }

TEST_CASE("operf's last line gives the share of the CPU time that was sampled") {
  CHECK(closing_text(run_with(EventKind::kTimer, 1980)) ==
        "Sampled 99% of the command's CPU time (1.98 s of 2.00 s), in 1980 samples.");
  CHECK(closing_text(run_with(EventKind::kHardware, 1980)) ==
        "Sampled 99% of the command's CPU time (1.98 s of 2.00 s), in 1980 samples.");
  CHECK(closing_text(run_with(EventKind::kSoftware, 1)) ==
        "Took 1 sample in the command's 2.00 s of CPU time.");
}

TEST_CASE("a command that hardly ran is too short only if its CPU time was all that was asked") {
  RunFacts facts = run_with(EventKind::kTimer, 1);
  facts.command = CpuTimes{kMillisecond, 0};
  CHECK_THAT(closing_text(facts), Catch::Contains("too short"));
  if (GENERATE(false, true)) {
    facts.statistics.heap_programs = 1;
  } else {
    facts.settings.events.push_back({.event = {.kind = EventKind::kOffCpu}});
  }
  CHECK_THAT(closing_text(facts), !Catch::Contains("too short"));
}

TEST_CASE("no share is given of a CPU time that lacks processes which were sampled") {
  RunFacts facts = run_with(EventKind::kTimer, 5000);
  CHECK(closing_text(facts) == "Sampled 5.00 s of CPU time, in 5000 samples.");
  facts.command = CpuTimes{kMillisecond, 0};  // It only started them, and was not too short.
  CHECK(closing_text(facts) == "Sampled 5.00 s of CPU time, in 5000 samples.");
}

TEST_CASE("a shortfall is split between the kernel and short processes") {
  RunFacts facts = run_with(GENERATE(EventKind::kTimer, EventKind::kHardware), 500);
  facts.statistics.samples = 3000;  // A counter's say nothing of time.
  facts.saw_kernel = false;
  facts.statistics.per_cpu = false;
  CHECK_THAT(closing_text(facts), Catch::Contains("0.50 s in the kernel") &&
                                      Catch::Contains("1.00 s, most likely in short processes") &&
                                      Catch::Contains("Sampled 25%"));
}

TEST_CASE("losses are many above 0.01%") {
  CHECK_FALSE(lost_many({.samples = 9999, .lost_samples = 1}));
  CHECK(lost_many({.samples = 9998, .lost_samples = 1}));
}

}  // namespace
}  // namespace oprof::test
