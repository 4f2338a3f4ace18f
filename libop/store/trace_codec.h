// The chunks of a trace. What unpacks throws BadChunk.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "libop/store/chunk.h"
#include "libop/store/trace_part.h"

namespace oprof {

// The events must be InTraceOrder, and at least one.
TraceBlock pack_trace_block(std::span<const TraceEvent> events);

// Gives a block's events one by one.
class TraceBlockCursor {
 public:
  // The catalog and the number of its part's tasks bound the ids.
  TraceBlockCursor(PackedChunk packed, const Catalog& catalog, std::size_t tasks);

  bool next(TraceEvent& event);

 private:
  struct Shape {
    TraceEvent last;
    bool has_place = false;
  };

  UnpackedChunk in_;
  std::vector<Shape> shapes_;
  std::size_t tasks_, locations_, stacks_;
  WallTime begin_ = 0;
};

// All but the blocks' events. The blocks are numbered from `first_block`.
std::string pack_trace_part(const TracePart& part, std::uint64_t first_block);
TracePart unpack_trace_part(PackedChunk packed, const Catalog& catalog);

}  // namespace oprof
