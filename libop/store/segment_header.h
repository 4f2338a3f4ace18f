// What a segment says of itself, apart from its samples.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "libop/store/recording.h"

namespace oprof {

// A recording's commits are numbered from 1. The numbers stay with their samples when those are
// merged, archived or imported, so a commit and a tick say whether two files hold the same samples,
// even where the clock was stepped back. Format 1 has none.
struct CommitRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;

  [[nodiscard]] bool known() const { return first != 0; }
  [[nodiscard]] bool overlaps(CommitRange other) const {
    return first <= other.last && other.first <= last;
  }
  [[nodiscard]] CommitRange spanning(CommitRange other) const {
    if (!known() || !other.known()) return known() ? *this : other;
    return {std::min(first, other.first), std::max(last, other.last)};
  }
  bool operator==(const CommitRange&) const = default;
};

// How far a segment has come. Each commit writes it anew, so a reader knows what must be there.
struct SegmentExtent {
  TimeRange range;
  CommitRange commits;
  std::uint64_t slices = 0;         // Numbered from 1.
  std::uint64_t catalog_parts = 0;  // Likewise.
  bool has_summary = false;
  std::uint64_t trace_parts = 0;
  std::uint64_t trace_blocks = 0;
  std::uint64_t reading_parts = 0;  // Numbered from 1.

  bool operator==(const SegmentExtent&) const = default;
};

struct SegmentHeader {
  std::string id;  // Stays the same when the file is sealed, copied or renamed.
  Recording recording;
  // For samples with no commit numbers: segments of one origin hold different samples. If it is
  // empty, the origin is the directory.
  std::string origin;
  std::vector<std::string> replaces;  // The ids of the segments that it was merged from.
  SegmentExtent extent;
};

// A slice before its chunks are read: `outline` has no tasks, counts or processes.
struct SliceEntry {
  std::uint64_t id = 0;
  CommitRange commits;
  std::uint64_t samples = 0;  // Of events that do not measure waiting.
  Slice outline;
};

}  // namespace oprof
