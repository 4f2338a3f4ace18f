#pragma once

#include <cstdint>
#include <string>

#include "libop/base/unique_fd.h"

namespace oprof {

// A link in a container must not lead out to the host's files. It fails before Linux 5.6.
UniqueFd open_in_root(int root, const std::string& path, int flags);
// A descriptor for reading, from an O_PATH one.
UniqueFd reopen_handle(int handle);
std::string handle_path(int handle);
// As much as can be read.
std::string read_at(int fd, std::uint64_t offset, std::size_t size);

bool is_out_of_descriptors(int errnum);
// Whether this one may stay open for long, and leave enough for reading and storing.
bool can_spare_descriptor(int fd);

}  // namespace oprof
