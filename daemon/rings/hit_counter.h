#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace oprof {

// Weighs the samples of an event that skips hits, by its count on one CPU. The period will not do:
// a new one cuts the last short, and a tracepoint such as sched_stat_sleep counts many at once.
class HitCounter {
 public:
  // The hits since the last sample. 0 if both are of one hit that spanned several periods.
  std::uint64_t on_sample(std::uint64_t count, std::uint64_t period) {
    const std::uint64_t hits = count - std::exchange(count_, count);
    return std::exchange(follows_gap_, false) ? std::min(hits, period) : hits;
  }
  // The samples before the next one are counted elsewhere.
  void restart() { follows_gap_ = true; }

 private:
  std::uint64_t count_ = 0;
  bool follows_gap_ = false;
};

}  // namespace oprof
