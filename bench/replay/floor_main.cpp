// The kernel's own cost of a sample: the gaps that a clock-reading loop sees with the collector's
// event on, less those with it off. The ring is thrown away.
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "daemon/rings/ring_plan.h"
#include "daemon/sources/perf/channels.h"
#include "events/open.h"
#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/json_writer.h"

namespace oprof {
namespace {

constexpr Nanoseconds kWindow = 50 * kMillisecond;
constexpr Nanoseconds kShortestGap = 500;
constexpr Nanoseconds kLongestGap = 200 * kMicrosecond;  // A longer one is another task's turn.

struct Gaps {
  double running = 0;
  double interrupted = 0;
};

[[gnu::noinline]] void watch_clock(Gaps& gaps) {
  // With what lies above it, this makes the stack as deep as the average one in real programs.
  std::array<volatile char, 5000> ballast;
  for (volatile char& byte : ballast) byte = 0;
  Nanoseconds before = monotonic_now();
  for (const Nanoseconds end = before + kWindow; before < end;) {
    const Nanoseconds gap = monotonic_now() - before;
    before += gap;
    if (gap < kLongestGap) (gap < kShortestGap ? gaps.running : gaps.interrupted) += gap;
  }
}

std::uint64_t discard_samples(RingSet& rings) {
  std::vector<RecordRef> records;
  rings.begin_pass(monotonic_now(), false, records);
  const auto own = std::count_if(records.begin(), records.end(), [](const RecordRef& record) {
    return header_of(record.bytes).type == PERF_RECORD_SAMPLE &&
           decode_sample(record.bytes, record.stream->attr).value_or(SampleRecord{}).pid ==
               static_cast<std::uint32_t>(getpid());
  });
  rings.end_pass();
  return static_cast<std::uint64_t>(own);
}

int run_floor(int argc, char** argv) {
  CommandLine line({.name = "bench_floor",
                    .summary = "Measures the kernel's cost of one sample, and prints it as JSON.",
                    .examples = "bench_floor --stacks --event=TIMER:99Hz --duration=10s"});
  std::string spec = "TIMER";
  std::string duration = "2s";
  bool stacks = false;
  line.option("event", 'e', "SPEC", "what to sample (default: TIMER, at 997 Hz)", spec);
  line.option("duration", 0, "TIME", "how long to measure (default: 2s)", duration);
  line.flag("stacks", 0, "copy the stack with each sample", stacks);
  bool registers = false;
  line.flag("registers", 0, "take all that a stack needs but its copy", registers);
  if (!line.parse(argc, argv)) return 0;
  const Nanoseconds length = parse_duration(duration).value_or(0);
  if (length < 2 * kWindow) throw Error("--duration is too short", "write it as 2s");

  const int cpu = sched_getcpu();
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
  const ResolvedEvent event = resolve_events({spec}).events.at(0);
  const RingPlan plan =
      plan_rings({.samples_per_second = known_rate(event.event), .stack_copies = stacks});
  RingSet rings({.cpus = {cpu}}, plan.ring_bytes,
                {make_channel(event, {.stack_depth = stacks || registers ? 4096U : 0U,
                                      .stack_copy = plan.stack_copy,
                                      .copies_by_hook = registers})});
  Gaps on;
  Gaps off;
  std::uint64_t samples = 0;
  for (Nanoseconds spent = 0; spent < length; spent += 2 * kWindow) {
    watch_clock(off);
    rings.set_enabled(true);
    watch_clock(on);
    rings.set_enabled(false);
    samples += discard_samples(rings);
  }
  if (samples == 0) throw Error("no sample was taken", "measure for longer");

  const double cost = on.interrupted - off.interrupted * on.running / off.running;
  std::string json;
  JsonWriter(json)
      .begin_object()
      .field("event", event.spec)
      .field("stacks", stacks)
      .field("samples", samples)
      .field("nanoseconds_per_sample", cost / static_cast<double>(samples))
      .end_object();
  fmt::print("{}\n", json);
  return 0;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("bench_floor", [&] { return oprof::run_floor(argc, argv); });
}
