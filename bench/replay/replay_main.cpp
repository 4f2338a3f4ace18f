// Records a workload's rings, and replays them as a machine with many CPUs.
#include <fmt/format.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <deque>

#include "bench/replay/recorded_rings.h"
#include "daemon/images/registry.h"
#include "daemon/rings/records.h"
#include "daemon/rings/ring_plan.h"
#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/json_writer.h"
#include "libop/base/temporary_directory.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::uint32_t kPidsPerCopy = 1 << 22;
// Copies in step would find each other's stacks in every cache.
constexpr Nanoseconds kStagger = 13 * kMillisecond;
constexpr Nanoseconds kSamplesInRound = 15;  // On each CPU.

struct Result {
  std::uint64_t samples = 0;
  std::uint64_t truncated = 0;
  std::uint64_t lost = 0;
  Nanoseconds cpu_time = 0;
  Nanoseconds wall_time = 0;
  std::uint64_t ring_bytes = 0;
  std::uint64_t other_bytes = 0;
  std::uint32_t threads = 0;
};

std::uint64_t memory_field(std::string_view name) {
  const std::string status = try_read_file("/proc/self/status").value_or("");
  return 1024 * std::strtoull(&status.at(status.find(name) + name.size()), nullptr, 10);
}

class SimulatedMachine {
 public:
  SimulatedMachine(const RecordedRings& recorded, std::uint32_t cpus, std::size_t ring_bytes)
      : recorded_(recorded) {
    for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) {
      cpus_.emplace_back(recorded.cpus[cpu % recorded.cpus.size()], ring_bytes);
    }
  }

  // Runs the workload on the first `count` CPUs. Only the collector's side is timed.
  void run(std::size_t count, Replay& replay, Result& result) {
    for (std::uint32_t cpu = 0; cpu < count; ++cpu) {
      const auto copy = static_cast<std::uint32_t>(cpu / recorded_.cpus.size());
      cpus_[cpu].rewind({cpu, copy * kPidsPerCopy, now_ + copy * kStagger});
    }
    const std::vector<SimulatedCpu*> used = first(count);
    while (!std::all_of(used.begin(), used.end(), [](auto* cpu) { return cpu->exhausted(); })) {
      Nanoseconds horizon = now_ + kSamplesInRound * kSecond / recorded_.event.event.frequency_hz;
      for (SimulatedCpu* cpu : used) horizon = cpu->fill(horizon);
      now_ = horizon;
      result.cpu_time -= own_cpu_time();
      result.wall_time -= monotonic_now();
      drain(used, replay, result);
      result.cpu_time += own_cpu_time();
      result.wall_time += monotonic_now();
    }
  }

 private:
  std::vector<SimulatedCpu*> first(std::size_t count) {
    std::vector<SimulatedCpu*> some;
    for (std::size_t cpu = 0; cpu < count; ++cpu) some.push_back(&cpus_[cpu]);
    return some;
  }

  void drain(const std::vector<SimulatedCpu*>& used, Replay& replay, Result& result) const {
    for (SimulatedCpu* cpu : used) {
      RingReader& reader = cpu->reader();
      reader.begin_pass();
      for (Bytes record = reader.peek();
           !record.empty() && time_of(record, recorded_.event.attr) < now_;
           record = reader.peek()) {
        reader.pop(record);
        replay.add(record);
        result.samples += header_of(record).type == PERF_RECORD_SAMPLE ? 1 : 0;
      }
    }
    replay.flush();
    for (SimulatedCpu* cpu : used) cpu->reader().end_pass();
  }

  const RecordedRings& recorded_;
  std::deque<SimulatedCpu> cpus_;
  Nanoseconds now_ = kSecond;
};

Result measure(const RecordedRings& recorded, std::uint32_t cpus, unsigned workers,
               const std::string& directory) {
  const RingPlan plan =
      plan_rings({.cpus = cpus,
                  .samples_per_second = static_cast<double>(recorded.event.event.frequency_hz),
                  .stack_copies = true,
                  .by_hook = true});
  SimulatedMachine machine(recorded, cpus, plan.ring_bytes);
  malloc_trim(0);
  const std::uint64_t before = memory_field("VmRSS:");
  Replay replay({.events = {recorded.event},
                 .session_directory = directory,
                 .profile_directory = directory + "/samples/" + std::to_string(cpus),
                 .keep_images = false,
                 .clock_offset = wall_now(),
                 .workers = workers});
  Result warming;
  machine.run(recorded.cpus.size(), replay, warming);
  Result result{.ring_bytes =
                    (plan.ring_bytes + task_ring_bytes(cpus)) * cpus + exit_ring_bytes(cpus)};
  machine.run(cpus, replay, result);
  const CollectorStatistics statistics = replay.finish();
  result.truncated = statistics.truncated_stacks * result.samples / statistics.samples;
  result.lost = statistics.lost_samples;
  result.threads = statistics.workers;
  result.other_bytes = memory_field("VmHWM:") - before;
  return result;
}

// In a child, so that each size of machine has a peak of memory of its own.
Result measure_apart(const RecordedRings& recorded, std::uint32_t cpus, unsigned workers) {
  const TemporaryDirectory directory;
  auto* shared = static_cast<Result*>(
      mmap(nullptr, sizeof(Result), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const pid_t child = shared == MAP_FAILED ? -1 : fork();
  if (child == 0) {
    _exit(run_program("bench_replay", [&] {
      *shared = measure(recorded, cpus, workers, directory.path());
      return 0;
    }));
  }
  int status = 1;
  if (child > 0) waitpid(child, &status, 0);
  if (status != 0) throw Error("the replay failed");
  return *shared;
}

std::string as_json(const Result& small, std::uint32_t few, const Result& large,
                    std::uint32_t many) {
  const auto per_second = [&](Nanoseconds time) { return 1e9 * large.samples / time; };
  const double per_cpu =
      std::max(0.0, (static_cast<double>(large.other_bytes) - small.other_bytes) / (many - few));
  std::string json;
  JsonWriter(json)
      .begin_object()
      .field("cpus", many)
      .field("threads", large.threads)
      .field("samples", large.samples)
      .field("truncated_stacks", large.truncated)
      .field("lost_samples", large.lost)
      .field("samples_per_second_per_core", per_second(large.cpu_time))
      .field("samples_per_second", per_second(large.wall_time))
      .field("memory_bytes", large.ring_bytes + large.other_bytes)
      .field("memory_base_bytes", small.other_bytes - few * per_cpu)
      .field("memory_per_cpu_bytes", per_cpu)
      .field("ring_per_cpu_bytes", large.ring_bytes / many)
      .end_object();
  return json;
}

int run_replay(int argc, char** argv) {
  CommandLine line({.name = "bench_replay",
                    .operands = "COMMAND [ARGUMENT...]",
                    .summary = "Records COMMAND with stacks, replays its rings as many CPUs, and "
                               "prints speed and memory as JSON.",
                    .examples = "sudo bench_replay --cpus=128 bash tests/workloads/mixed.sh"});
  line.stop_at_first_operand();
  std::string cpus_text = "128";
  std::string rate_text = std::to_string(kDefaultRateHz);
  std::string workers_text = std::to_string(std::min(15L, sysconf(_SC_NPROCESSORS_ONLN) - 1));
  line.option("cpus", 0, "N", "CPUs to imagine (default: 128)", cpus_text);
  line.option("rate", 0, "HZ", "samples a second on each (default: 997)", rate_text);
  line.option("workers", 0, "N", "threads beside the first (default: one per other core)",
              workers_text);
  const auto command = line.parse(argc, argv);
  if (!command) return 0;
  const auto cpus = parse_unsigned(cpus_text);
  const auto workers = parse_unsigned(workers_text);
  const std::uint64_t rate = parse_unsigned(rate_text).value_or(0);
  if (command->empty() || rate == 0 || rate > 10'000 || !cpus || *cpus > 1000 || !workers ||
      *workers > 64) {
    throw Error("bad usage", "see bench_replay --help");
  }

  const RecordedRings recorded = record_rings(*command, rate);
  const auto few = static_cast<std::uint32_t>(recorded.cpus.size());
  if (*cpus <= few) throw Error("--cpus must be more than the command ran on");
  const auto many = static_cast<std::uint32_t>(*cpus);
  const Result small = measure_apart(recorded, few, 0);
  fmt::print("{}\n", as_json(small, few, measure_apart(recorded, many, *workers), many));
  return 0;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  oprof::run_image_helper_if_asked(argc, argv);
  return oprof::run_program("bench_replay", [&] { return oprof::run_replay(argc, argv); });
}
