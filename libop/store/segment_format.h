// What differs between the formats that a segment may have. These throw BadChunk.
#pragma once

#include <memory>
#include <vector>

#include "libop/store/schema.h"
#include "libop/store/segment_header.h"

namespace oprof {

class SegmentFormat {
 public:
  virtual ~SegmentFormat() = default;

  virtual SegmentHeader header() = 0;
  virtual std::vector<Event> events(const SegmentExtent& extent) = 0;
  virtual std::vector<Image> images(const SegmentExtent& extent) = 0;
  // Without its facts.
  virtual SliceEntry outline(std::uint64_t slice) = 0;
  // Facts, leaves, callers, processes, names or stacks.
  virtual StoredChunk chunk(ChunkKind kind, std::uint64_t index) = 0;
};

// The database must outlive them.
std::unique_ptr<SegmentFormat> open_format_1(const Database& database);
std::unique_ptr<SegmentFormat> open_format_2(const Database& database);

}  // namespace oprof
