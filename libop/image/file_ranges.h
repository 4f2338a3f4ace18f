// Sets of a file's bytes, by offset.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/cfi/rule.h"

namespace oprof {

using FileRanges = std::vector<AddressRange>;

inline AddressRange range_of(Bytes part, Bytes whole) {
  const auto start = static_cast<std::uint64_t>(part.data() - whole.data());
  return {start, start + part.size()};
}

// Sorted, and with more than `gap` between any two.
FileRanges joined(FileRanges ranges, std::uint64_t gap = 0);
// The result is joined.
FileRanges united(FileRanges ranges, std::span<const AddressRange> more);
// Both are joined, and so is the result.
FileRanges without(const FileRanges& ranges, const FileRanges& taken);

}  // namespace oprof
