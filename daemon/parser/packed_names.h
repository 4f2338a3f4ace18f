// A large string table, as zstd frames that each hold a page of it. Few of its names are ever
// sampled, and it would else be most of what a large binary costs in memory.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/byte_reader.h"

namespace oprof {

// Borrows its tables, and is safe whatever they hold.
struct PackedNames {
  static constexpr std::size_t kFrameBytes = 4 << 10;  // It takes 8 microseconds to unpack.

  Bytes frames;
  std::span<const std::uint32_t> frame_ends;

  [[nodiscard]] std::uint64_t size() const { return frame_ends.size() * kFrameBytes; }
  // Up to its NUL, or `most` bytes. Empty if a frame is damaged.
  [[nodiscard]] std::string name_at(std::uint64_t offset, std::size_t most) const;
};

// The frames of `text`, which follow those whose ends are given. It appends their own.
std::string pack_names(std::string_view text, std::vector<std::uint32_t>& frame_ends);

}  // namespace oprof
