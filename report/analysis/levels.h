// The course of an event that is a level, from a profile that was loaded with a time step.
#pragma once

#include <span>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// A step's level is that of a report of its time alone: each process's last reading by its end.
struct LevelSpan {
  const Count* count = nullptr;
  std::size_t first = 0;  // It is part of the level of the steps from this one...
  std::size_t end = 0;    // ...up to, but not including, this one.
  bool is_last = false;   // Then its process ended there. Else another reading replaced it.

  [[nodiscard]] bool holds_in(std::size_t step) const { return first <= step && step < end; }
};

// The steps are in order, and no shorter than those that were loaded.
std::vector<LevelSpan> level_spans(const Profile& profile, EventId event,
                                   std::span<const TimeRange> steps);

// The profile's time in steps of local time, with its gaps.
std::vector<TimeRange> steps_of(const Profile& profile, Nanoseconds step);

// The sum of their weights in each of that many steps.
std::vector<std::uint64_t> level_by_step(std::span<const LevelSpan> spans, std::size_t steps);

// Throws unless the profile has HEAP_LIVE. `user` is the option that needs it.
EventId live_heap_event(const Profile& profile, const char* user);

}  // namespace oprof
