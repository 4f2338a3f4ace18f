#include "daemon/sources/perf/tuning.h"

#include <algorithm>
#include <utility>

namespace oprof {
namespace {

// For each CPU. In a virtual machine, the kernel spends a quarter of it on so many.
constexpr double kMostSamplesPerSecond = 20'000;
constexpr double kInterruptBurst = 4'000;
constexpr double kHitBurst = 1'000'000;
constexpr double kHitBurstWithStacks = 200'000;
constexpr double kKeptSeconds = 10;
constexpr double kKeptSecondsOfSystem = 2;  // Where one burst follows another, each must cost less.

FloodGuard guard_for(const Event& event) {
  if (!event.counts_hits()) return {kMostSamplesPerSecond, kInterruptBurst};
  return {kMostSamplesPerSecond, event.stack_depth != 0 ? kHitBurstWithStacks : kHitBurst};
}

}  // namespace

Tuning::Tuning(const Channel& channel, const ChannelOptions& options)
    : event_(channel.resolved.event),
      asked_(channel.resolved.encodings[0].attr),
      guard_(guard_for(event_)),
      floor_(event_.counts_hits() ? 0 : known_rate(event_)) {
  // Where it stays inherited, any count but 1 would miss short processes.
  if (starts_with_every_hit(event_) && !channel.stays_inherited(options.privileged)) {
    const bool is_of_system = options.target == Target::Kind::kSystem;
    keeper_.emplace(known_rate(event_), is_of_system ? kKeptSecondsOfSystem : kKeptSeconds);
  }
}

std::uint64_t Tuning::observe(Nanoseconds elapsed, const ChannelActivity& activity,
                              double for_budget) {
  guard_before_ = guard_;
  const double own = own_slowdown(elapsed, activity);
  wanted_for_budget_ = floor_.limit(for_budget);
  const double slowdown = own * wanted_for_budget_;
  return slowed_period(event_, asked_, slowdown > 1 ? slowdown * counts_per_hit_ : 1);
}

// What the event itself calls for.
double Tuning::own_slowdown(Nanoseconds elapsed, const ChannelActivity& activity) {
  if (!std::exchange(has_new_period_, false)) {
    const auto peak = static_cast<double>(activity.peak_samples);
    floor_.observe(elapsed, peak);
    if (period_ == 1 && activity.samples != 0) {
      counts_per_hit_ = static_cast<double>(activity.hits) / static_cast<double>(activity.samples);
    }
    if (keeper_) {
      const double least = static_cast<double>(asked_.sample_period) * counts_per_hit_;
      keeper_->observe(elapsed, peak * std::max(1.0, static_cast<double>(period_) / least));
    } else {
      // One throttle is a burst, which the kernel has dealt with.
      guard_.observe(elapsed, activity.peak_samples, activity.throttles > 4);
    }
  }
  return keeper_ ? keeper_->slowdown() : guard_.slowdown();
}

void Tuning::adopt(std::uint64_t period) {
  period_ = period;
  has_new_period_ = true;
  is_flooded_ = guard_.slowdown() > 1;
  for_budget_ = wanted_for_budget_;
}

double Tuning::rate() const {
  const auto period = static_cast<double>(period_);
  if (asked_.freq) return period;
  return std::max(1.0, event_.counts_hits() ? event_.frequency_hz / for_budget_ : kSecond / period);
}

}  // namespace oprof
