#include "libop/model/readings.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "libop/model/process_starts.h"

namespace oprof {
namespace {

// By their starts. A rough start is rounded down, so `earlier` may be the later recorder's.
bool is_same_process(const ProcessMemory& earlier, const ProcessMemory& later) {
  return earlier.host == later.host && earlier.pid == later.pid &&
         later.start - earlier.start < (earlier.end == 0 ? kSecond : kRoughStartError);
}

WallTime last_read(const ProcessMemory& process) {
  return process.readings.empty() ? 0 : process.readings.back().time;
}

void merge_memory(std::vector<ProcessMemory>& memory) {
  std::ranges::stable_sort(
      memory, {}, [](const ProcessMemory& it) { return std::tie(it.host, it.pid, it.start); });
  std::vector<ProcessMemory> merged;
  for (ProcessMemory& next : memory) {
    if (merged.empty() || !is_same_process(merged.back(), next)) {
      merged.push_back(std::move(next));
      continue;
    }
    ProcessMemory& known = merged.back();
    if (last_read(next) < last_read(known)) std::swap(known, next);
    known.readings.insert(known.readings.end(), next.readings.begin(), next.readings.end());
    known.name = std::move(next.name);
    known.program = std::move(next.program);
    known.cgroup = std::move(next.cgroup);
    known.end = std::max(known.end, next.end);
    known.listed_until = std::max(known.listed_until, next.listed_until);
    known.oom_killed = std::max(known.oom_killed, next.oom_killed);
  }
  for (ProcessMemory& process : merged) {
    std::vector<MemoryReading>& readings = process.readings;
    std::ranges::stable_sort(readings, {}, &MemoryReading::time);
    readings.erase(std::unique(readings.begin(), readings.end()), readings.end());
  }
  memory = std::move(merged);
}

using TunableKey = std::pair<HostId, std::string>;

void merge_tunables(std::vector<Tunable>& tunables) {
  std::ranges::stable_sort(tunables, {}, &Tunable::time);
  std::map<TunableKey, std::string> values;
  std::erase_if(tunables, [&](const Tunable& tunable) {
    const auto [known, is_new] = values.try_emplace({tunable.host, tunable.name});
    return std::exchange(known->second, tunable.value) == tunable.value && !is_new;
  });
}

void keep_memory_within(ProcessMemory& process, TimeRange time) {
  std::vector<MemoryReading>& readings = process.readings;
  const auto from = [&](WallTime moment) {
    return std::ranges::lower_bound(readings, moment, {}, &MemoryReading::time);
  };
  readings.erase(from(time.end), readings.end());
  if (const auto first = from(time.begin); first != readings.begin()) {
    readings.erase(readings.begin(), first - 1);
    readings.front().peak = readings.front().resident;
  }
  if (process.end != 0 && process.end < time.begin) readings.clear();
  if (process.end >= time.end) process.end = 0;
  if (process.oom_killed < time.begin || process.oom_killed >= time.end) process.oom_killed = 0;
}

}  // namespace

void MachineReadings::append(MachineReadings later) {
  std::ranges::move(later.memory, std::back_inserter(memory));
  std::ranges::move(later.tunables, std::back_inserter(tunables));
}

void MachineReadings::merge() {
  merge_memory(memory);
  merge_tunables(tunables);
}

void MachineReadings::keep_time(TimeRange time) {
  for (ProcessMemory& process : memory) keep_memory_within(process, time);
  std::erase_if(memory, [](const auto& it) { return it.readings.empty() && it.oom_killed == 0; });

  // A first value stays even if it was read a moment after that time.
  std::map<TunableKey, WallTime> opening;
  for (const Tunable& tunable : tunables) {
    const auto known = opening.try_emplace({tunable.host, tunable.name}, tunable.time).first;
    if (tunable.time < time.begin) known->second = tunable.time;
  }
  std::erase_if(tunables, [&](const Tunable& tunable) {
    const WallTime first = opening.at({tunable.host, tunable.name});
    return tunable.time < first || (tunable.time > first && tunable.time >= time.end);
  });
}

void MachineReadings::coarsen(Nanoseconds step) {
  for (ProcessMemory& process : memory) {
    std::vector<MemoryReading> kept;
    for (MemoryReading reading : process.readings) {
      if (kept.size() > 1 && kept.back().time / step == reading.time / step) {
        reading.peak = std::max(reading.peak, kept.back().peak);
        kept.pop_back();
      }
      kept.push_back(reading);
    }
    process.readings = std::move(kept);
  }
}

}  // namespace oprof
