#include "daemon/collector/governor.h"

#include <algorithm>
#include <utility>

#include "daemon/sources/perf/rate_floor.h"

namespace oprof {
namespace {

constexpr Nanoseconds kGovernEvery = 100 * kMillisecond;
constexpr Nanoseconds kShortestObservation = kSecond;
constexpr Nanoseconds kCalmBeforeRelief = 5 * kSecond;
constexpr double kAimBelowLimit = 0.75;   // Leaves room for the load to vary.
constexpr double kLargestBudgetStep = 4;  // One slow second, as at the start, is no trend.

}  // namespace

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

void Governor::set_limit(double percent, const SourceTraits& traits, const Sources& sources) {
  budget_.set_limit(percent, traits.samples_per_second, traits.kernel_percent);
  for (const auto& source : sources) source->govern(kSecond, budget_.slowdown());
}

void Governor::start(Costs costs) {
  costs_ = costs;
  governed_at_ = costs.time;
}

void Governor::observe(Costs costs, const Sources& sources) {
  if (costs.time - costs_.time < kShortestObservation) return;
  const Costs before = std::exchange(costs_, costs);
  Nanoseconds cost = costs.own_cpu - before.own_cpu;
  for (const auto& source : sources) cost += source->take_kernel_time();
  budget_.observe(costs.time - before.time, costs.busy - before.busy, cost);
}

void Governor::govern(Nanoseconds now, const Sources& sources) {
  if (now - governed_at_ < kGovernEvery && std::ranges::none_of(sources, &SampleSource::has_burst))
    return;
  const Nanoseconds elapsed = now - std::exchange(governed_at_, now);
  for (const auto& source : sources) source->govern(elapsed, budget_.slowdown());
}

}  // namespace oprof
