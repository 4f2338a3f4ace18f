#include "libop/store/trace_packer.h"

#include <algorithm>
#include <utility>

#include "libop/store/trace_codec.h"

namespace oprof {

void TracePacker::seal(std::vector<TraceEvent>& events) {
  if (events.empty()) return;
  if (!std::ranges::is_sorted(events, InTraceOrder())) {
    std::ranges::stable_sort(events, InTraceOrder());
  }
  bytes_ += blocks_.emplace_back(pack_trace_block(events)).packed.size();
  events.clear();
}

TracePart TracePacker::take() {
  seal(long_);
  seal(short_);
  return {.blocks = std::exchange(blocks_, {})};
}

}  // namespace oprof
