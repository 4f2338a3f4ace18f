#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "libop/base/time.h"

namespace oprof {

// Keeps one event from choking a CPU. Bursts pass, so that a short run is counted exactly.
class FloodGuard {
 public:
  FloodGuard(double most_per_second, double burst)
      : limit_(most_per_second), burst_(burst), credit_(burst) {}

  // `samples` were taken on the busiest CPU, at the present slowdown.
  void observe(Nanoseconds elapsed, std::uint64_t samples, bool throttled) {
    const double seconds = static_cast<double>(std::max<Nanoseconds>(elapsed, 1)) / kSecond;
    const double rate = static_cast<double>(samples) / seconds;
    credit_ = std::min(burst_, credit_ + (limit_ - rate) * seconds);
    calm_for_ = rate < limit_ / 8 && !throttled ? calm_for_ + elapsed : 0;
    if (credit_ < 0 || throttled) {
      credit_ = 0;
      const double excess = std::exp2(std::ceil(std::log2(std::max(2.0, 2 * rate / limit_))));
      slowdown_ = std::min(kMostSlowdown, slowdown_ * excess);
    } else if (calm_for_ >= kCalmBeforeRelief) {
      calm_for_ = 0;
      slowdown_ = std::max(1.0, slowdown_ / 4);
    }
  }
  [[nodiscard]] double slowdown() const { return slowdown_; }

 private:
  static constexpr Nanoseconds kCalmBeforeRelief = 5 * kSecond;
  static constexpr double kMostSlowdown = 1 << 24;

  double limit_;
  double burst_;
  double credit_;
  double slowdown_ = 1;
  Nanoseconds calm_for_ = 0;
};

}  // namespace oprof
