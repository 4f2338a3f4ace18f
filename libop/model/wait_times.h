// What Profile::long_waits holds.
#pragma once

#include <cstddef>

#include "libop/model/slice.h"

namespace oprof {

inline constexpr Nanoseconds kShortestLongWait = 10 * kMillisecond;
inline constexpr std::size_t kLongWaitsPerStack = 8;

// Of one of Profile::long_waits, to within half a tick.
inline TimeRange time_of_wait(const Count& wait) {
  const WallTime end = wait.time + kTick / 2;
  return {end - static_cast<Nanoseconds>(wait.longest), end};
}

}  // namespace oprof
