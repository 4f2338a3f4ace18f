#pragma once

#include <cstdint>
#include <vector>

#include "daemon/parser/parsed_binary.h"

namespace oprof {

// What lies in a binary for the functions at some addresses.
struct SampledParts {
  SampledParts(const ParsedBinary& binary, std::vector<std::uint64_t> addresses);

  FileRanges code;   // Joined. Without the functions that are units.
  FileRanges units;  // Of its lines, if they are divided. In order, and each on its own.
};

}  // namespace oprof
