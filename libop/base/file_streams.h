// Reading and copying files that may be too large to hold.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "libop/base/time.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// As open_regular_file(), but throws.
UniqueFd open_for_reading(const std::string& path);
std::uint64_t size_of_file(int fd);
inline WallTime modified_at(const struct stat& status) {
  return status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec;
}
// The next bytes, in `buffer`; empty at the end. `name` is for the error message.
std::string_view read_some(int fd, std::string& buffer, const std::string& name);
void read_in_blocks(const std::string& path, const std::function<void(std::string_view)>& take);

// Copies content and time of modification into a new file, no more readable than the original,
// and makes the directories above it.
void copy_file(const std::string& from, const std::string& to);
// The same, where `from` is already open.
void copy_file(int fd, const std::string& from, const std::string& to);

}  // namespace oprof
