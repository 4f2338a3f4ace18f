#pragma once

#include <cstdint>
#include <vector>

#include "libop/store/trace_part.h"

namespace oprof {

// Packs events as they come, in any order, so that few are ever held at their full size.
class TracePacker {
 public:
  void add(const TraceEvent& event) {
    // A reader holds a block from its first begin on, so long events must not drag short ones
    // along.
    std::vector<TraceEvent>& open = event.duration < kTick ? short_ : long_;
    open.push_back(event);
    if (open.size() == kBlockEvents) seal(open);
  }
  // With its blocks only. The packer then starts on the next part.
  TracePart take();
  // Of all blocks so far, taken ones too.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t kBlockEvents = 16'384;

  void seal(std::vector<TraceEvent>& events);

  std::vector<TraceEvent> short_, long_;
  std::vector<TraceBlock> blocks_;
  std::uint64_t bytes_ = 0;
};

}  // namespace oprof
