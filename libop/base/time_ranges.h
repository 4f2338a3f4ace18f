// For lists of ranges that are in order and do not overlap.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "libop/base/time.h"

namespace oprof {

inline Nanoseconds total_length(std::span<const TimeRange> ranges) {
  Nanoseconds length = 0;
  for (const TimeRange range : ranges) length += range.length();
  return length;
}

// Those that reach into `range`, uncut.
inline std::span<const TimeRange> overlapping(std::span<const TimeRange> ranges, TimeRange range) {
  const auto first = std::ranges::upper_bound(ranges, range.begin, {}, &TimeRange::end);
  return {first, std::ranges::lower_bound(first, ranges.end(), range.end, {}, &TimeRange::begin)};
}

// The parts of `whole`, which holds them all, that they leave out.
inline std::vector<TimeRange> gaps_in(TimeRange whole, std::span<const TimeRange> ranges) {
  std::vector<TimeRange> gaps;
  for (const TimeRange range : ranges) {
    if (whole.begin < range.begin) gaps.push_back({whole.begin, range.begin});
    whole.begin = range.end;
  }
  if (!whole.empty()) gaps.push_back(whole);
  return gaps;
}

}  // namespace oprof
