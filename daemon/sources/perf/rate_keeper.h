#pragma once

#include <algorithm>
#include <cmath>

#include "libop/base/time.h"

namespace oprof {

// Keeps an event that starts with every hit to a rate. The hits of an unfinished period are in no
// sample, so the period follows the last seconds' hits, of which it stays a small part, and not the
// pace of a burst.
class RateKeeper {
 public:
  // It remembers about `seconds` of hits, and a burst first gets so many seconds' samples.
  RateKeeper(double samples_per_second, double seconds)
      : seconds_(seconds), allowance_(samples_per_second * seconds) {}

  // `hits` were on the busiest CPU.
  void observe(Nanoseconds elapsed, double hits) {
    recent_hits_ =
        recent_hits_ * std::exp(-static_cast<double>(elapsed) / kSecond / seconds_) + hits;
    const double needed = recent_hits_ / allowance_;
    if (needed > slowdown_ || needed < slowdown_ / 8) slowdown_ = std::max(1.0, 2 * needed);
  }
  [[nodiscard]] double slowdown() const { return slowdown_; }

 private:
  double seconds_;
  double allowance_;
  double recent_hits_ = 0;
  double slowdown_ = 1;
};

}  // namespace oprof
