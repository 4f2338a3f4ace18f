// The events of a recording can change while it runs. While one is off, it is unknown, not zero.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// In any modes; also for a slice that does not say. The names have no colon.
bool asks_for_all(const std::vector<std::string>& events, std::span<const std::string_view> names);
// What to load if `detail.only_with` has left no time.
Detail with_more_time(Detail detail);
// The timer that tells a slice's CPU time: of several, the one that sees the most. Null if none
// ran, as far as can be told.
const Event* clock_of(const Slice& outline, const std::vector<Count>& counts,
                      const Catalog& catalog);

// One host's part of the profile's `coverage` and `timed_coverage`.
struct HostTimes {
  std::span<const TimeRange> all;
  std::span<const TimeRange> timed;
};
HostTimes times_of_host(const Profile& profile, HostId host);

// The part of the profile's coverage in which the event was on.
std::vector<TimeRange> coverage_of(const Profile& profile, EventId event);
Nanoseconds recorded_time(const Profile& profile, EventId event);
// The same for each host, summed.
Nanoseconds host_time_of(const Profile& profile, EventId event);
// Makes `known` the `later` form of one event, with the deeper stacks of the two. If only one has
// any, and `detail` asks for them, the profile gets a notice.
void take_later_form(Event& known, Event later, const Detail& detail, Profile& profile);
// Tells of each event that was on for only a part, or on only some hosts.
void note_partial_events(Profile& profile);

}  // namespace oprof
