#pragma once

#include <cstdint>

#include "libop/base/byte_reader.h"

namespace oprof {

// HotSpot packs a number into one to five bytes. Each is worth 64 times the last, and one of the 64
// highest values says that another follows. From Java 20 no byte is 0, so all count one less.
inline std::uint32_t read_packed(ByteReader& reader, unsigned java_version) {
  const std::uint32_t least = java_version >= 20 ? 1 : 0;
  std::uint32_t sum = 0;
  for (unsigned shift = 0; shift <= 24; shift += 6) {
    const std::uint32_t byte = reader.read<std::uint8_t>();
    sum += (byte - least) << shift;
    if (byte < 192) break;
  }
  return sum;
}

}  // namespace oprof
