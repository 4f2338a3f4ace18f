#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "libop/base/byte_reader.h"

namespace oprof {

// Image::content_id: 32 hexadecimal digits, from a 128-bit hash of the whole file.
std::string content_id(Bytes file);
// For the whole of a file's mapping. It lets go of the pages as it passes them.
std::string content_id_of_mapping(Bytes file);
// The same, read in blocks, so that the file never counts as this process's memory.
// Nothing if it cannot be read.
std::optional<std::string> content_id_of_file(int fd);

// Whether text from a database is fit to be part of a file's name, as ids are.
bool is_hex_id(std::string_view text);

}  // namespace oprof
