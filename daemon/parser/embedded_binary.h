// A library can be mapped from inside another file, if it is stored whole at the start of a page.
// Android does so with an app's zip file, and some programs with what is appended to them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "libop/base/byte_reader.h"

namespace oprof {

inline constexpr std::string_view kZipEntryMagic = "PK\3\4";

struct EmbeddedBinary {
  std::size_t offset = 0;
  std::size_t size = 0;
  std::string name;  // Empty unless it is an entry of a zip file.
};

// The ELF file inside `file` that has code at `offset`.
std::optional<EmbeddedBinary> find_embedded_binary(Bytes file, std::uint64_t offset);

}  // namespace oprof
