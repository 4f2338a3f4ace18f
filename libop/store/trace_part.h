// A trace as it is stored: one part for each commit, whose events lie in packed blocks. A reader
// unpacks only the blocks that its time needs.
#pragma once

#include <string>
#include <vector>

#include "libop/model/trace.h"

namespace oprof {

// Events in order of begin. Blocks may overlap in time.
struct TraceBlock {
  TimeRange begins;
  Nanoseconds longest = 0;
  std::uint64_t events = 0;
  std::uint64_t id = 0;  // Of its chunk, once it is stored.
  std::string packed;    // A SegmentReader leaves it empty.
};

struct TracePart {
  TimeRange range;  // Tracing was on, and the events ended, in this time.
  std::vector<Task> tasks;
  std::vector<TraceBlock> blocks;
  std::vector<TraceGap> gaps;

  [[nodiscard]] std::uint64_t events() const {
    std::uint64_t sum = 0;
    for (const TraceBlock& block : blocks) sum += block.events;
    return sum;
  }
};

}  // namespace oprof
