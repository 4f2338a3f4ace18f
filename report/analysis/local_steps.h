// Steps of time that follow the local clock, so that a day starts at midnight in any zone.
#pragma once

#include <cstdint>

#include "libop/base/time.h"

namespace oprof {

// What local time is ahead of UTC.
Nanoseconds zone_offset(WallTime time);

// The step that holds `time`. Where the clocks change, a step of more than an hour is longer or
// shorter than `step`, as a day of 25 hours is. Shorter steps end there, so an hour that repeats is
// two steps.
TimeRange local_step(WallTime time, Nanoseconds step);

// The shortest of the usual steps of which that time has fewer than `most`.
Nanoseconds round_step(TimeRange time, std::int64_t most);

}  // namespace oprof
