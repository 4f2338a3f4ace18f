// The events of a recording can change while it runs. While one is off, it is unknown, not zero.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// Also for a slice that does not say.
bool asks_for(const std::vector<std::string>& events, std::string_view name);
// `clock` is the slice's clock_of(), which may be a timer of earlier settings.
bool was_running(const Event* clock, const Slice& outline);

// The part of the profile's coverage in which the event was on.
std::vector<TimeRange> coverage_of(const Profile& profile, EventId event);
Nanoseconds recorded_time(const Profile& profile, EventId event);
// Tells of each event that was on for only a part.
void note_partial_events(Profile& profile);

}  // namespace oprof
