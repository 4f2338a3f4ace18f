#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace oprof {

// Finds the samples that the kernel skipped without a word, as it does with BPF on the event: see
// SampleHook. Between two samples, one CPU's counter has then gone on by more than a period.
class SkipCounter {
 public:
  // How many are missing before a sample with that count and period.
  std::uint64_t on_sample(std::uint64_t count, std::uint64_t period, bool period_varies) {
    // The interrupt comes this late at most, and the kernel may steer a period to far less.
    constexpr std::uint64_t kShortestVaryingPeriod = 10'000;
    const std::uint64_t counted = count - std::exchange(count_, count);
    const std::uint64_t before = std::exchange(period_, period);
    const std::uint64_t shorter = std::min(before, period);
    const std::uint64_t longer = std::max(before, period);
    // To cut a period short, the kernel discards what it has counted of it.
    if (shorter == 0 || shorter < longer / 2) return 0;
    if (period_varies && shorter < kShortestVaryingPeriod) return 0;
    return std::max<std::uint64_t>((counted + longer / 8) / longer, 1) - 1;
  }
  // The samples before the next one are counted elsewhere.
  void restart() { period_ = 0; }

 private:
  std::uint64_t count_ = 0;
  std::uint64_t period_ = 0;
};

}  // namespace oprof
