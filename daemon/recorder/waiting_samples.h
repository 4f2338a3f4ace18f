#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "daemon/recorder/sample.h"

namespace oprof {

// Samples whose images or names are still being read. As they pile up, first those with large
// stacks lose them, then all do, and then there is no more room.
class WaitingSamples {
 public:
  // A machine with more threads has more samples waiting, and more memory.
  explicit WaitingSamples(std::size_t threads) : mebibyte_(threads << 20) {}

  void add(Sample sample) {
    // Its stack stays in its process's ring, whose size bounds how many can wait.
    if (sample.heap) return samples_.push_back(std::move(sample));
    const std::size_t room = (sample.stack_bytes() > kLargeStack ? 20 : 28) * mebibyte_;
    const bool keep_stack = bytes_ < room;
    // A wait comes with a copy of its own.
    if (!sample.own_words || (!keep_stack && sample.stack_bytes() != 0)) sample.detach(keep_stack);
    bytes_ +=
        sample.held_bytes() + (sample.frames ? sample.frames->frames.size() * sizeof(Frame) : 0);
    samples_.push_back(std::move(sample));
  }
  // Wakers come first. A wait that is tried before its waker is put aside again, and nothing may
  // call for another try.
  std::vector<Sample> take() {
    bytes_ = 0;
    const auto is_waker = [](const Sample& sample) { return sample.wait && sample.wait->is_waker; };
    if (!std::ranges::is_partitioned(samples_, is_waker)) {
      std::stable_partition(samples_.begin(), samples_.end(), is_waker);
    }
    return std::exchange(samples_, {});
  }

  [[nodiscard]] bool is_full() const { return bytes_ > 48 * mebibyte_; }
  [[nodiscard]] bool has_any(Nanoseconds until) const {
    return std::ranges::any_of(samples_,
                               [&](const Sample& sample) { return sample.raw.time <= until; });
  }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t kLargeStack = 16 << 10;

  std::size_t mebibyte_;  // For each thread.
  std::vector<Sample> samples_;
  std::size_t bytes_ = 0;
};

}  // namespace oprof
