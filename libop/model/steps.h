// The time that a count stands for, in a slice that may have been made coarser.
#pragma once

#include <algorithm>

#include "libop/model/slice.h"

namespace oprof {

// The tick or the step of `slice` that holds `time`.
inline TimeRange step_at(const Slice& slice, WallTime time) {
  const auto next = std::upper_bound(slice.steps.begin(), slice.steps.end(), time);
  if (next == slice.steps.begin()) {
    const WallTime tick = round_down(time, kTick);
    return {tick, tick + kTick};
  }
  const WallTime end = round_down(slice.range.end + kTick - 1, kTick);
  return {next[-1], next == slice.steps.end() ? end : *next};
}

// The part of `slice` whose counts answer for `wanted`: whole steps, so perhaps more than asked.
inline TimeRange covering_steps(const Slice& slice, TimeRange wanted) {
  const TimeRange common = slice.range.within(wanted);
  if (common.empty()) return {};
  return slice.range.within(
      {step_at(slice, common.begin).begin, step_at(slice, common.end - 1).end});
}

// The share of `amount`, which the whole slice accounts for, that falls in `part` of it.
inline Nanoseconds prorated(Nanoseconds amount, const Slice& slice, TimeRange part) {
  if (part == slice.range) return amount;
  return static_cast<Nanoseconds>(static_cast<double>(amount) * static_cast<double>(part.length()) /
                                  static_cast<double>(slice.range.length()));
}

// What `whole` says of a part of its time, but for its losses, which cannot be divided.
inline Slice outline_of_part(const Slice& whole, TimeRange part) {
  Slice outline{.range = part,
                .events = whole.events,
                .notices = whole.notices,
                .busy_time = prorated(whole.busy_time, whole, part),
                .idle_time = prorated(whole.idle_time, whole, part)};
  for (const WallTime start : whole.steps) {
    if (step_at(whole, start).overlaps(part)) outline.steps.push_back(start);
  }
  return outline;
}

}  // namespace oprof
