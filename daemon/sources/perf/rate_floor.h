#pragma once

#include <algorithm>
#include <utility>

#include "libop/base/time.h"

namespace oprof {

inline constexpr double kLowestRate = 5;  // Samples a second. Any fewer would tell nothing.

// Keeps the overhead budget from slowing one event below the lowest rate. A rare event costs next
// to nothing, and with the count of a frequent one it would have no samples at all.
class RateFloor {
 public:
  // With 0, it goes by what it observes.
  explicit RateFloor(double known_rate)
      : is_known_(known_rate != 0), most_(std::max(1.0, known_rate / kLowestRate)) {}

  // `samples` were taken on the busiest CPU, at the slowdown that limit() gave last.
  void observe(Nanoseconds elapsed, double samples) {
    if (is_known_) return;
    unslowed_ += samples * slowdown_;
    if ((observed_ += elapsed) < kWindow) return;
    const double seconds = static_cast<double>(std::exchange(observed_, 0)) / kSecond;
    double most = std::exchange(unslowed_, 0) / seconds / kLowestRate;
    if (most < kLeastRaisedCount) most = 1;
    // Each new count drops the hits since the last sample, so chance must not change it.
    if (most > 2 * most_ || most < most_ / 2 || most == 1) most_ = most;
  }
  double limit(double slowdown) { return slowdown_ = std::min(slowdown, most_); }

 private:
  static constexpr Nanoseconds kWindow = kSecond;
  static constexpr double kLeastRaisedCount = 11;  // See count_out_of_step().

  bool is_known_;
  double most_;
  double slowdown_ = 1;
  double unslowed_ = 0;
  Nanoseconds observed_ = 0;
};

}  // namespace oprof
