#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "libop/base/byte_reader.h"

namespace oprof {

// Image::content_id: the SHA-256 of the whole file, as sha256sum prints it.
std::string content_id(Bytes file);
// For bytes of a file's mapping. It lets go of the pages as it passes them.
std::string content_id_of_mapping(Bytes file);
// The same, read in blocks, so that the file never counts as this process's memory.
// Nothing if it cannot be read.
std::optional<std::string> content_id_of_file(int fd);

// Format 1's content id, of 32 digits. It is fast, but anybody can make two inputs agree.
std::string xxh3_id(Bytes bytes);

// Whether these are the bytes that a stored id of either kind stands for.
bool has_content_id(Bytes file, std::string_view id);
bool mapping_has_content_id(Bytes file, std::string_view id);
bool file_has_content_id(int fd, std::string_view id);

// Whether text from a database is fit to be part of a file's name, as ids are.
bool is_hex_id(std::string_view text);

}  // namespace oprof
