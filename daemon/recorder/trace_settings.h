#pragma once

#include <cstdint>

#include "libop/base/time.h"

namespace oprof {

inline constexpr std::uint64_t kDefaultTraceLimit = std::uint64_t{512} << 20;

struct TraceSettings {
  bool on = false;
  // If not 0 it is a flight recorder: so much of the latest time is kept in memory, and none
  // stored.
  Nanoseconds window = 0;
  std::uint64_t limit = kDefaultTraceLimit;  // Bytes of packed events.
  std::uint32_t stack_depth = 0;             // Of long events.

  void set_window(Nanoseconds time) {
    on = time != 0;
    window = time;
  }
  explicit operator bool() const { return on; }
  bool operator==(const TraceSettings&) const = default;
};

}  // namespace oprof
