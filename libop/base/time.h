#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace oprof {

using Nanoseconds = std::int64_t;
using WallTime = std::int64_t;  // Nanoseconds since the Unix epoch.

inline constexpr Nanoseconds kMicrosecond = 1000;
inline constexpr Nanoseconds kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanoseconds kSecond = 1000 * kMillisecond;
inline constexpr Nanoseconds kMinute = 60 * kSecond;
inline constexpr Nanoseconds kHour = 60 * kMinute;
inline constexpr Nanoseconds kDay = 24 * kHour;

// From `begin` up to, but not including, `end`.
struct TimeRange {
  WallTime begin = 0;
  WallTime end = 0;

  static constexpr TimeRange always() { return {0, std::numeric_limits<WallTime>::max()}; }
  [[nodiscard]] bool empty() const { return end <= begin; }
  [[nodiscard]] Nanoseconds length() const { return empty() ? 0 : end - begin; }
  [[nodiscard]] bool overlaps(TimeRange other) const {
    return begin < other.end && other.begin < end;
  }
  [[nodiscard]] bool contains(TimeRange other) const {
    return begin <= other.begin && other.end <= end;
  }
  [[nodiscard]] TimeRange within(TimeRange other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  // The smallest range that holds both.
  [[nodiscard]] TimeRange spanning(TimeRange other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  bool operator==(const TimeRange&) const = default;
};

inline WallTime round_down(WallTime time, Nanoseconds step) { return time - time % step; }

WallTime wall_now();
// CLOCK_MONOTONIC as the kernel stamps its records, which a time namespace does not shift.
Nanoseconds monotonic_now();
// How far ahead of that the clock is for a process in a time namespace. 0 once it has ended.
Nanoseconds monotonic_shift_of(std::uint32_t pid);
Nanoseconds time_since_boot();  // It goes on during a suspend.
Nanoseconds kernel_tick();      // Of the scheduler, and of the times that files get.
Nanoseconds timer_resolution();
// Of all of a process's threads, ended ones included; -1 if it is gone.
Nanoseconds process_cpu_time(std::uint32_t pid);
Nanoseconds own_cpu_time();

// "90s", "1.5h", "1h30m", "7d"; units are ms, s, m, h, d, w, mo (30 days) and y (365 days). A
// bare number is seconds. Throws on "6M", which is minutes to some and months to others.
std::optional<Nanoseconds> parse_duration(std::string_view text);
// "250 ms", "12.5 s", "3 min 20 s", "2 d 4 h".
std::string format_duration(Nanoseconds duration);
// Local time, as "2026-12-25T14:05:30.2", which since: and until: accept.
std::string format_time(WallTime time);

}  // namespace oprof
