#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "libop/base/byte_reader.h"

namespace oprof {

enum class Compression { kZlib, kZstd, kXz };  // kZlib is also gzip.

struct DecodeStep {
  std::size_t read = 0;
  std::size_t written = 0;
  bool ended = false;  // A checksum has been passed. Another stream may follow.
  bool failed = false;
};
// Decodes as much as fits. No input means that there is no more.
using StreamDecoder = std::function<DecodeStep(std::string_view in, std::span<char> out)>;
StreamDecoder stream_decoder(Compression format);

// Nothing if the data is damaged, or unpacks to more than `limit`. Memory follows what really
// comes out, not what a header claims.
std::optional<std::string> decompress(Bytes packed, Compression format, std::size_t limit);

}  // namespace oprof
