#pragma once

#include <optional>
#include <string_view>

#include "libop/base/time.h"

namespace oprof {

// The value of since: or until:. "10m" is that long ago, "14:05" the latest such time not after
// `now`, "2026-12-25T14:05:30.2" local time unless it has a zone, and "@EPOCH" Unix seconds.
std::optional<WallTime> parse_time_point(std::string_view text, WallTime now);

// Whether `text` gives a time of day and no date.
bool is_time_of_day(std::string_view text);

}  // namespace oprof
