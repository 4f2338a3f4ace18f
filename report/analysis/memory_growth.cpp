#include "report/analysis/memory_growth.h"

#include <algorithm>
#include <functional>
#include <span>
#include <tuple>

namespace oprof {
namespace {

std::uint64_t highest_footprint(const MemoryReading& reading) {
  return std::max(footprint(reading), reading.peak);
}

MemoryRise largest_rise(std::span<const MemoryReading> readings, Nanoseconds stored_step) {
  MemoryRise best;
  std::size_t low = 0;
  std::size_t first = 0;
  std::size_t last = 0;
  for (std::size_t at = 1; at < readings.size(); ++at) {
    const std::uint64_t from = footprint(readings[low]);
    if (const std::uint64_t to = highest_footprint(readings[at]); to > from + best.size()) {
      best = {{}, from, to};
      first = low;
      last = at;
    }
    if (footprint(readings[at]) <= from) low = at;
  }
  if (last == 0) return {};
  // Its time leaves out the creeping before and after it.
  const std::uint64_t little = best.size() / 20;
  while (highest_footprint(readings[first + 1]) <= best.from + little) ++first;
  while (last > first + 1 && highest_footprint(readings[last - 1]) >= best.to - little) --last;
  best.time = {readings[first].time, readings[last].time};
  // A minute in which it had not changed has no reading left.
  if (stored_step > kTick) {
    best.time.begin = std::max(best.time.begin, readings[first + 1].time - 2 * stored_step);
  }
  return best;
}

}  // namespace

std::vector<MemoryGrowth> memory_growth(const Profile& profile) {
  std::vector<MemoryGrowth> all;
  all.reserve(profile.memory.size());
  for (const ProcessMemory& process : profile.memory) {
    const bool was_read = !std::ranges::all_of(process.readings, is_start);
    if (!was_read && process.oom_killed == 0) continue;
    MemoryGrowth& one = all.emplace_back(MemoryGrowth{&process});
    if (!was_read) continue;
    one.first = process.readings.front();
    one.last = process.readings.back();
    one.peak = std::ranges::max(process.readings, {}, &MemoryReading::peak).peak;
    one.rise = largest_rise(process.readings, profile.coarsest_step);
    if (one.rise.size() != 0) {
      one.rise.time.begin =
          std::clamp(profile.range().begin, one.rise.time.begin, one.rise.time.end);
    }
  }
  std::ranges::stable_sort(all, std::greater(), [](const MemoryGrowth& it) {
    return std::tuple(it.process->oom_killed != 0, it.rise.size(), it.peak);
  });
  return all;
}

}  // namespace oprof
