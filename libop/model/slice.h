// What was counted in a stretch of time. The ids refer to a Catalog.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "libop/base/id_index.h"
#include "libop/model/catalog.h"
#include "libop/model/machine_readings.h"

namespace oprof {

using TaskId = std::uint32_t;  // A position in `tasks`, of the Slice or the Profile.

// The finest time that is stored. Ticks start at whole multiples of it since the epoch.
inline constexpr Nanoseconds kTick = 100 * kMillisecond;
// For a count that has no CPU, or whose CPUs were summed.
inline constexpr std::uint32_t kAnyCpu = ~std::uint32_t{0};

struct Host {
  std::string name;
  std::string architecture;  // As uname -m gives it.
  std::string kernel_release;
  std::string boot_id;
  std::string cpu_model;
  double cpu_mhz = 0;  // 0 if unknown.
  std::uint32_t cpu_count = 0;
  Labels labels;       // What opship --label gave it. Only a fleet has them.
  HostId machine = 0;  // Only in a Profile: the entry of this machine's first boot.

  bool operator==(const Host&) const = default;
};

// A thread, while it kept one name, program and cgroup.
struct Task {
  HostId host = 0;
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  WallTime process_start = 0;  // With `pid`, says which Process; a pid alone is reused.
  ImageId application = 0;     // The kernel's image for kernel threads and idle CPUs.
  StringId comm = 0;
  StringId cgroup = 0;  // Its path, such as "/system.slice/ssh.service".

  bool operator==(const Task&) const = default;
};

struct Count {
  EventId event = 0;
  TaskId task = 0;
  std::uint32_t cpu = kAnyCpu;
  LocationId leaf = 0;
  StackId callers = 0;  // Of the leaf, kernel and user frames in one chain.
  LabelId label = 0;
  WallTime time = 0;  // The start of its tick, or of its step where time is coarser.

  std::uint64_t samples = 0;  // For waits: how many waits, or calls.
  std::uint64_t weight = 0;   // The samples' summed periods, in the event's unit.
  std::uint64_t longest = 0;  // For waits: the longest single one.

  bool operator==(const Count&) const = default;
};

// Identified by pid and start. A later record of the same process replaces an earlier one.
// Times are stored to the microsecond.
struct Process {
  HostId host = 0;
  std::uint32_t pid = 0;
  WallTime start = 0;
  std::uint32_t parent_pid = 0;   // The latest process with this pid to start no later.
  WallTime end = 0;               // 0 while it runs.
  Nanoseconds cpu_time = -1;      // Its own, by the kernel's clock; -1 if that was not seen.
  std::string name;               // What it was started as: at its last exec, else its parent's.
  std::string command_line;       // Words joined by NUL; empty if not recorded.
  int wait_status = -1;           // How it ended, as wait(2) says; -1 if that was not seen.
  bool is_command = false;        // operf started it. Each such process is one run.
  bool is_only_ancestor = false;  // In a copy of some processes, which lacks this one's counts.
  WallTime listed_until = 0;  // Only while it is loaded: the end of the last segment that has it.

  bool operator==(const Process&) const = default;
};

// Stored: new values go at the end.
enum class LossCause : std::uint8_t {
  kRingFull,         // Samples that the kernel dropped.
  kThrottled,        // Samples that the kernel did not take, estimated from the time throttled.
  kTaskRecords,      // Not samples: dropped fork, exec, mmap and exit records.
  kDiskFull,         // Samples that could not be stored.
  kBacklog,          // Samples that the daemon had no room to hold.
  kTableFull,        // Waits that did not fit in the kernel's table.
  kMalformed,        // Records that could not be decoded.
  kSkipped,          // Samples of a counter that the kernel skipped, estimated from its count.
  kHeapAllocations,  // Sampled allocations that found no room.
  kHeapFrees,        // Not samples: frees that found no room.
  kSizeLimit,        // Events past a trace's size limit.
  kExactEvents,      // Waits, calls and interrupts that found no room. They are no CPU's samples.
};

// Those of events that BPF programs or libopheap record. They tell nothing of a timer's samples.
constexpr bool is_of_other_events(LossCause cause) {
  return cause == LossCause::kExactEvents || cause == LossCause::kTableFull ||
         cause == LossCause::kHeapAllocations || cause == LossCause::kHeapFrees;
}

struct Loss {
  LossCause cause = LossCause::kRingFull;
  std::uint64_t count = 0;

  bool operator==(const Loss&) const = default;
};

// The unit that is committed. Sampling was on for the whole of `range`, and time that no slice
// covers is a gap. Every count's tick or step overlaps `range`.
struct Slice {
  TimeRange range;
  // Where time was made coarser: the start of each step, which lasts until the next or the end
  // of `range`. Empty where every step is a tick.
  std::vector<WallTime> steps;
  std::vector<Task> tasks;
  std::vector<Count> counts;
  // The setting() of each event that was asked for in this time. Empty if that is not known.
  std::vector<std::string> events;
  // Those that started, changed or ended; in a segment's first slice, also all that are alive.
  std::vector<Process> processes;
  std::vector<Loss> losses;
  // What a reader should know, in a sentence each: a raised period, multiplexing, a smaller copy.
  std::vector<std::string> notices;
  Nanoseconds busy_time = 0;  // Summed over all CPUs.
  Nanoseconds idle_time = 0;
  // Those that changed; in a segment's first slices, all.
  std::vector<ProcessMemory> memory;
  std::vector<Tunable> tunables;

  bool operator==(const Slice&) const = default;
};

// Which axes a report shows apart unless told otherwise. Everything is recorded apart.
struct Separation {
  bool library = false;
  bool kernel = false;
  bool thread = false;
  bool cpu = false;

  bool operator==(const Separation&) const = default;
};

// Fills `tasks` and `counts`, which start empty, and sums counts that agree on every axis.
class CountTable {
 public:
  CountTable(std::vector<Task>& tasks, std::vector<Count>& counts)
      : tasks_(tasks), counts_(counts) {}

  TaskId task(const Task& task);
  void add(const Count& count);
  // Brings into the cache what adding these few dozen will need.
  void expect(std::span<const Count> counts) const;
  // Later counts get rows of their own, even where they agree with one so far.
  void close_counts() { count_index_.clear(); }
  // Call after emptying the two vectors, to fill them again.
  void restart();

 private:
  std::vector<Task>& tasks_;
  std::vector<Count>& counts_;
  IdIndex task_index_;
  IdIndex count_index_;
};

void add_loss(std::vector<Loss>& losses, Loss loss);
// Adds it unless it is there already.
void add_notice(std::vector<std::string>& notices, const std::string& notice);

}  // namespace oprof
