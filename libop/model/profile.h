#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/readers.h"
#include "libop/model/damage.h"
#include "libop/model/slice.h"

namespace oprof {

// Which axes a Profile keeps apart. Each one left out makes it smaller and faster to load.
// Event, host, application, comm, cgroup, address and the other labels are always kept.
struct Detail {
  bool stacks = false;     // Else every count's callers are StackEnd::kNotRecorded.
  bool threads = false;    // Else every task's pid, tid and process_start are 0.
  bool cpus = false;       // Else every count's cpu is kAnyCpu.
  bool processes = false;  // Else `processes` is empty.
  bool objects = false;    // Else no label has kObjectKey.
  bool causes = false;     // Else none has kWakerStackKey or kCpuHolderKey.
  // Else waits take the stacks that they borrowed, and kOtherValue for their object.
  bool exact_objects = false;
  // A count's time is rounded down to a multiple of this. If 0, every count's time is 0.
  Nanoseconds time_step = 0;
  // The step of that length that holds a time. If null, steps start at multiples of their length.
  TimeRange (*step_around)(WallTime, Nanoseconds) = nullptr;
  bool cpu_time = false;         // Else `cpu_time` is empty.
  bool may_lack_counts = false;  // Processes alone are an answer.
  // These two need `threads`. Without them, the Profile's tables of these names are empty.
  bool long_waits = false;
  bool surroundings = false;
  // A process that outlived its recorder is one process for each. Else it is one in all.
  bool apart_by_recorder = false;
  // Time in which one of these events was off is left out. If that is all, the last is not needed.
  std::span<const std::string_view> only_with;
  bool memory = false;    // Else `memory` is empty.
  bool tunables = false;  // Else `tunables` is empty.
  bool calls = false;     // Else the counts and labels that only time calls are left out.
  // A fleet sums over hosts, under the first of them, and over cgroups, unless these or `threads`
  // are set. A session always keeps both apart.
  bool hosts = false;
  bool cgroups = false;
  std::string_view
      label;  // A key whose values stay apart, be it a count's, a cgroup's or a host's.

  static constexpr Detail everything() {
    return {.stacks = true,
            .threads = true,
            .cpus = true,
            .processes = true,
            .time_step = kTick,
            .cpu_time = true};
  }
};

// A stretch of time in which samples were lost, so that its counts are too low.
struct LossyRange {
  TimeRange range;
  // Of the whole recording in that time, whatever else was selected.
  std::uint64_t lost = 0;
  std::uint64_t recorded = 0;
  std::uint64_t of_other_events = 0;  // Among those lost: waits, calls and allocations.

  [[nodiscard]] std::uint64_t lost_on_cpus() const { return lost - of_other_events; }
};

// One host's part of a Profile's `coverage` and `timed_coverage`.
struct HostCoverage {
  std::vector<TimeRange> all;
  std::vector<TimeRange> timed;
  // By the events that were asked for. See coverage_of().
  std::map<std::vector<std::string>, std::vector<TimeRange>> by_events;
};

// A host of a fleet whose samples end before the selected time does.
struct AbsentHost {
  std::string name;
  WallTime last = 0;  // Where they end, if it is late. 0 if it is silent: it has none in that time.
};

// The answer to a profile specification. Every report and export is a function of one of these.
//
// Settings of one event that differ only in rate or stack depth are one entry of `events`,
// described by the latest. Shares come from weights, so they stay true across such a change.
// Two versions of a binary are two entries of `images`, with one path. `locations` and the other
// tables hold no duplicates, but may hold rows that no count uses.
struct Profile : Catalog {
  std::vector<Host> hosts;
  std::vector<Task> tasks;
  std::vector<Count> counts;  // In no particular order.
  // The selected code's CPU time, as weights in nanoseconds, whichever events were selected. Each
  // recording's comes from one timer. These counts have no event and no callers, and leaves only
  // with stacks.
  std::vector<Count> cpu_time;
  // What the threads did just before and after a range of time, which tells a thread that was held
  // up for all of it from an idle one: OFF_CPU, and CPU time with no label. These have no event.
  std::vector<Count> surroundings;
  // Each thread's longest waits at each stack, in the surroundings too. `longest` is the length,
  // and `time` the tick of the end; or, with no samples, of the last word of a wait that went on.
  std::vector<Count> long_waits;
  // Of an event that is a level, `counts` has each process's last reading. With a time step, these
  // are the readings before it, and each count of either kind held from `time` for `longest`.
  std::vector<Count> earlier_levels;
  // The first reading of each is the one that held as the range began, and may be from before it.
  std::vector<ProcessMemory> memory;
  // In order of time: each name's first value on a host, and then only changes.
  std::vector<Tunable> tunables;
  std::vector<Process> processes;  // Alive at some time in the range; in order of start.

  // The time really covered, in order. What lies between two ranges is a gap.
  std::vector<TimeRange> coverage;
  // The part of it in which a timer ran. Elsewhere `cpu_time` is unknown, not zero.
  std::vector<TimeRange> timed_coverage;
  std::map<HostId, HostCoverage> host_coverage;
  Nanoseconds coarsest_step = kTick;  // The longest stored step that any count came from.
  // These describe the whole recording in that time, whatever else was selected.
  std::vector<Loss> losses;
  std::vector<LossyRange> lossy_ranges;
  std::vector<Damage> damage;
  std::vector<std::string> notices;
  // Each run of the command that operf started, and the other processes of such a recording that
  // crashed. Both are in order of start.
  std::vector<Process> runs;
  std::vector<Process> crashes;
  Nanoseconds busy_time = 0;
  Nanoseconds idle_time = 0;
  std::uint64_t recorded_samples = 0;
  std::vector<AbsentHost> absent_hosts;
  Nanoseconds host_time = 0;  // In a fleet, the time that each host covered, summed. Else 0.

  Separation separation;              // The latest recording's.
  bool system_wide = false;           // Whether any recording was.
  std::string command;                // What operf profiled.
  Readers readers = Readers::kOwner;  // Who may read all the files that it came from.
  // Where to look for kept copies: DIRECTORY/CONTENT_ID, and debug files as CONTENT_ID.debug.
  std::vector<std::string> image_directories;
  // Archives' roots, where a source file may lie at ROOT/FULL_PATH. Empty for a plain session.
  std::vector<std::string> archive_roots;

  [[nodiscard]] TimeRange range() const {
    return coverage.empty() ? TimeRange{} : TimeRange{coverage.front().begin, coverage.back().end};
  }
};

}  // namespace oprof
