#include "report/analysis/levels.h"

#include <algorithm>
#include <numeric>

#include "libop/base/error.h"
#include "report/analysis/local_steps.h"

namespace oprof {

std::vector<LevelSpan> level_spans(const Profile& profile, EventId event,
                                   std::span<const TimeRange> steps) {
  const auto holding = [&](WallTime time) -> std::size_t {
    return std::ranges::upper_bound(steps, time, {}, &TimeRange::end) - steps.begin();
  };
  std::vector<LevelSpan> spans;
  for (const bool is_last : {false, true}) {
    for (const Count& count : is_last ? profile.counts : profile.earlier_levels) {
      if (count.event != event) continue;
      const WallTime until = count.time + std::max<Nanoseconds>(count.longest, 1);
      const std::size_t end =
          is_last ? std::ranges::lower_bound(steps, until, {}, &TimeRange::begin) - steps.begin()
                  : holding(until);
      const std::size_t first = holding(count.time);
      if (first < end) spans.push_back({&count, first, end, is_last});
    }
  }
  return spans;
}

std::vector<TimeRange> steps_of(const Profile& profile, Nanoseconds step) {
  std::vector<TimeRange> steps;
  const TimeRange range = profile.range();
  for (WallTime at = range.begin; at < range.end; at = steps.back().end) {
    steps.push_back(local_step(at, step));
  }
  return steps;
}

std::vector<std::uint64_t> level_by_step(std::span<const LevelSpan> spans, std::size_t steps) {
  std::vector<std::uint64_t> levels(steps + 1);
  for (const LevelSpan& span : spans) {
    levels[span.first] += span.count->weight;
    levels[span.end] -= span.count->weight;
  }
  levels.pop_back();
  std::partial_sum(levels.begin(), levels.end(), levels.begin());
  return levels;
}

EventId live_heap_event(const Profile& profile, const char* user) {
  const auto live = std::ranges::find(profile.events, EventKind::kHeapLive, &Event::kind);
  if (live == profile.events.end()) {
    throw Error(std::string(user) + " needs HEAP_LIVE, and what was selected has none",
                "record with operf --heap COMMAND, or preload libopheap.so into a service; "
                "opreport --memory shows each process's resident memory without either");
  }
  return static_cast<EventId>(live - profile.events.begin());
}

}  // namespace oprof
