#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "libop/base/byte_reader.h"

namespace oprof {

enum class Compression { kZlib, kZstd, kXz };  // kZlib is also gzip.

// Nothing if the data is damaged, or unpacks to more than `limit`. Memory follows what really
// comes out, not what a header claims.
std::optional<std::string> decompress(Bytes packed, Compression format, std::size_t limit);

}  // namespace oprof
