// V8's tables from code to source. They come from a process's memory, and may be anything.
#pragma once

#include <cstdint>
#include <vector>

#include "libop/base/byte_reader.h"

namespace oprof {

struct SourcePosition {
  static SourcePosition of(std::uint64_t packed);

  std::int32_t offset = -1;    // In a script's source, if it is known.
  std::int32_t inlining = -1;  // Which inlined call it lies in, if any.
};

// The code from this offset up to the next row's.
struct PositionRow {
  std::int32_t code_offset = 0;
  SourcePosition position;
};
using PositionTable = std::vector<PositionRow>;

PositionTable read_positions(Bytes table, unsigned v8_major_version);
SourcePosition position_at(const PositionTable& table, std::int64_t code_offset);

// Baseline code has only the length of each bytecode's instructions, so its positions are offsets
// in the bytecode. `sizes` is V8's own table of how long each bytecode is.
PositionTable baseline_positions(Bytes lengths, Bytes bytecode, Bytes sizes);

}  // namespace oprof
