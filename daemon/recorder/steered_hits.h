#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace oprof {

// Weighs one CPU's samples of hits that the kernel steers to a rate. Such a sample may state a
// period that was cut short, or the one that only starts with it, so its count decides.
class SteeredHits {
 public:
  std::uint64_t weigh(std::uint64_t count, std::uint64_t period) {
    const std::uint64_t before = std::exchange(count_, count);
    // An event that was opened anew counts from zero.
    const std::uint64_t hits = count > before ? count - before : count;
    // Any more belong to samples that were lost.
    return std::min(hits, std::max(period, std::exchange(period_, period)));
  }

 private:
  std::uint64_t count_ = 0;
  std::uint64_t period_ = 0;
};

}  // namespace oprof
