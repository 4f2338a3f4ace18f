#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libop/base/byte_reader.h"

namespace oprof {

// The MD5 of each file of the line table at that offset in .debug_line, by the file's number and in
// hexadecimal. Only DWARF 5 has them, not from every compiler, and libdw has no call for them.
std::vector<std::string> line_table_checksums(Bytes debug_line, std::uint64_t offset);

}  // namespace oprof
