#include "daemon/recorder/throttle_meter.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace oprof {
namespace {

// The longest tick. The rest of a longer throttle, or of a longer gap, was spent idle.
constexpr Nanoseconds kLongestThrottle = 10 * kMillisecond;
constexpr double kShortestGap = 100;
constexpr double kGapAtDefaultLimit = 10 * kMicrosecond;
constexpr double kGapsAveraged = 16;
constexpr std::size_t kMostOwedThreads = 4096;  // Most of so many have ended.

}  // namespace

std::uint64_t ThrottleMeter::on_sample(std::uint32_t event, std::uint32_t cpu, std::uint32_t tid,
                                       Nanoseconds time, std::uint64_t period) {
  Counter& state = counter(event, cpu);
  // The sample that caused a throttle is written just after the record of it.
  if (state.throttled_at != 0 && time - state.throttled_at < kLongestThrottle) return period;
  state.throttled_at = 0;
  if (const Nanoseconds gap = time - state.last_sample;
      state.last_sample != 0 && gap < kLongestThrottle) {
    state.gap += (static_cast<double>(gap) - state.gap) / (state.gap == 0 ? 1 : kGapsAveraged);
  }
  state.last_sample = time;
  state.period = period;
  state.tid = tid;
  if (owed_.empty()) return period;
  const auto owed = owed_.extract(key(event, tid));
  return period + (owed ? owed.mapped() : 0);
}

void ThrottleMeter::on_throttle(std::uint32_t event, std::uint32_t cpu, Nanoseconds time) {
  Counter& state = counter(event, cpu);
  state.throttled_at = time;
  state.last_sample = 0;
}

std::uint64_t ThrottleMeter::on_unthrottle(std::uint32_t event, std::uint32_t cpu,
                                           Nanoseconds time) {
  Counter& state = counter(event, cpu);
  const Nanoseconds began = std::exchange(state.throttled_at, 0);
  if (began == 0) return 0;
  const auto length =
      static_cast<double>(std::clamp<Nanoseconds>(time - began, 0, kLongestThrottle));
  const double missed =
      length / (state.gap == 0 ? kGapAtDefaultLimit : std::max(state.gap, kShortestGap));
  if (owed_.size() > kMostOwedThreads) owed_.clear();
  owed_[key(event, state.tid)] +=
      static_cast<std::uint64_t>(std::min(missed * static_cast<double>(state.period), 0x1p62));
  return static_cast<std::uint64_t>(std::llround(missed));
}

}  // namespace oprof
