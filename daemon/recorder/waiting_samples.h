#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "daemon/recorder/sample.h"
#include "daemon/recorder/shared_stacks.h"

namespace oprof {

// Samples whose images or names are still being read. As they pile up, first those with large
// stacks lose them, then all do, and then there is no more room.
class WaitingSamples {
 public:
  // Each of the limits below is multiplied by `rooms`.
  explicit WaitingSamples(std::size_t rooms) : mebibyte_(rooms << 20) {}

  void add(Sample sample) {
    // Its stack stays in its process's ring, whose size bounds how many can wait.
    if (sample.heap) return samples_.push_back(std::move(sample));
    if (!sample.capture || sample.capture->shared_bytes.empty()) take_stack(sample);
    bytes_ +=
        sample.held_bytes() + (sample.frames ? sample.frames->frames.size() * sizeof(Frame) : 0);
    samples_.push_back(std::move(sample));
  }
  // Labels' stacks come first. A wait that is tried before its own is put aside again, and nothing
  // may call for another try.
  std::vector<Sample> take() {
    bytes_ = 0;
    shared_.forget_threads();
    const auto is_for_label = [](const Sample& sample) {
      return sample.wait && sample.wait->is_for_label;
    };
    if (!std::ranges::is_partitioned(samples_, is_for_label)) {
      std::stable_partition(samples_.begin(), samples_.end(), is_for_label);
    }
    return std::exchange(samples_, {});
  }

  [[nodiscard]] bool is_full() const { return bytes() > 48 * mebibyte_; }
  [[nodiscard]] bool has_any(Nanoseconds until) const {
    return std::ranges::any_of(samples_,
                               [&](const Sample& sample) { return sample.raw.time <= until; });
  }
  [[nodiscard]] std::size_t bytes() const { return bytes_ + shared_.bytes(); }

 private:
  static constexpr std::size_t kLargeStack = 16 << 10;
  static constexpr std::size_t kMostUnshared = 2 << 20;  // A plain copy is quicker to unwind.

  void take_stack(Sample& sample) {
    const std::size_t room = (sample.stack_bytes() > kLargeStack ? 20 : 28) * mebibyte_;
    const bool keep_stack = bytes() < room;
    if (keep_stack && bytes() > kMostUnshared && SharedStacks::suits(sample)) {
      return shared_.share(sample);
    }
    // A wait comes with a copy of its own.
    if (!sample.own_words || (!keep_stack && sample.stack_bytes() != 0)) sample.detach(keep_stack);
  }

  std::size_t mebibyte_;  // For each room.
  std::vector<Sample> samples_;
  std::size_t bytes_ = 0;  // Without the shared stacks.
  SharedStacks shared_;
};

}  // namespace oprof
