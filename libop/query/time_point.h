// The values of since: and until:, as people, journalctl and logs write times.
#pragma once

#include <optional>
#include <string_view>

#include "libop/base/time.h"

namespace oprof {

// A date, or a local time that daylight saving repeats, stands for more than one moment. A range
// holds them all: it begins with the first, and ends with the last.
enum class RangeEdge { kBegin, kEnd };

// "10m" is that long ago, "14:05" the latest such time not after `now`, "2026-12-25T14:05:30.2"
// or "Dec 25 2pm" local time unless it has a zone, and "@EPOCH" Unix seconds.
std::optional<WallTime> parse_time_point(std::string_view text, WallTime now,
                                         RangeEdge edge = RangeEdge::kBegin);

// Where a range from `begin` ends, if `text` is a time of day without a date: later that day, or
// within 12 hours on the next.
std::optional<WallTime> time_of_day_after(std::string_view text, WallTime begin);

}  // namespace oprof
