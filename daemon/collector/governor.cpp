#include "daemon/collector/governor.h"

#include <algorithm>
#include <cmath>

namespace oprof {
namespace {

constexpr Nanoseconds kCalmBeforeRelief = 5 * kSecond;
constexpr double kMostFloodSlowdown = 1 << 24;
constexpr double kLowestRate = 5;         // Samples a second. Any fewer would tell nothing.
constexpr double kAimBelowLimit = 0.75;   // Leaves room for the load to vary.
constexpr double kLargestBudgetStep = 4;  // One slow second, as at the start, is no trend.

}  // namespace

void FloodGuard::observe(Nanoseconds elapsed, std::uint64_t samples, bool throttled) {
  const double seconds = static_cast<double>(std::max<Nanoseconds>(elapsed, 1)) / kSecond;
  const double rate = static_cast<double>(samples) / seconds;
  credit_ = std::min(burst_, credit_ + (limit_ - rate) * seconds);
  calm_for_ = rate < limit_ / 8 && !throttled ? calm_for_ + elapsed : 0;
  if (credit_ < 0 || throttled) {
    credit_ = 0;
    const double excess = std::exp2(std::ceil(std::log2(std::max(2.0, 2 * rate / limit_))));
    slowdown_ = std::min(kMostFloodSlowdown, slowdown_ * excess);
  } else if (calm_for_ >= kCalmBeforeRelief) {
    calm_for_ = 0;
    slowdown_ = std::max(1.0, slowdown_ / 4);
  }
}

void OverheadBudget::set_limit(double percent, double samples_per_second, double kernel_percent) {
  limit_ = percent;
  calm_for_ = 0;
  most_slowdown_ = samples_per_second > 0 ? std::max(1.0, samples_per_second / kLowestRate) : 4096;
  slowdown_ = 1;
  if (limit_ > 0 && kernel_percent > limit_) {
    slowdown_ = std::min(most_slowdown_, kernel_percent / (limit_ * kAimBelowLimit));
  }
}

void OverheadBudget::observe(Nanoseconds elapsed, Nanoseconds busy, Nanoseconds cost) {
  percent_ = 100 * static_cast<double>(cost) /
             static_cast<double>(std::max({busy, elapsed, Nanoseconds{1}}));
  out_of_reach_ = limit_ > 0 && percent_ > limit_ && slowdown_ >= most_slowdown_;
  if (limit_ <= 0) return;
  calm_for_ = percent_ < limit_ / 2 ? calm_for_ + elapsed : 0;
  if (percent_ > limit_) {
    slowdown_ *= std::min(kLargestBudgetStep, percent_ / (limit_ * kAimBelowLimit));
  } else if (calm_for_ >= kCalmBeforeRelief) {
    calm_for_ = 0;
    slowdown_ /= std::min(kLargestBudgetStep, limit_ * kAimBelowLimit / std::max(percent_, 1e-9));
  }
  slowdown_ = std::clamp(slowdown_, 1.0, most_slowdown_);
}

}  // namespace oprof
