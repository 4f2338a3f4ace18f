#include "libop/query/event_coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "libop/base/time_ranges.h"
#include "libop/query/loading.h"

namespace oprof {

bool asks_for(const std::vector<std::string>& events, std::string_view name) {
  return events.empty() || std::ranges::find(events, name) != events.end();
}

bool was_running(const Event* clock, const Slice& outline) {
  return clock != nullptr &&
         (clock->kind == EventKind::kCpuClock || asks_for(outline.events, clock->name));
}

std::vector<TimeRange> coverage_of(const Profile& profile, EventId event) {
  std::vector<TimeRange> on;
  bool was_asked_for = false;  // A daemon takes heap samples unasked, and so at all times.
  for (const auto& [events, ranges] : profile.coverage_by_events) {
    if (!asks_for(events, profile.events[event].name)) continue;
    was_asked_for |= !events.empty();
    on.insert(on.end(), ranges.begin(), ranges.end());
  }
  return was_asked_for ? join_ranges(std::move(on)) : profile.coverage;
}

Nanoseconds recorded_time(const Profile& profile, EventId event) {
  return total_length(coverage_of(profile, event));
}

void note_partial_events(Profile& profile) {
  for (EventId id = 0; id < profile.events.size(); ++id) {
    const Nanoseconds recorded = recorded_time(profile, id);
    if (recorded + kTick > total_length(profile.coverage)) continue;
    add_notice(profile.notices, fmt::format("{} was on for only {} of this time",
                                            profile.events[id].name, format_duration(recorded)));
  }
}

}  // namespace oprof
