// What /proc says of a process. Each may hang for as long as that process holds its memory lock.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "libop/base/unique_fd.h"

namespace oprof {

// "/proc/N" of one of its threads that still has memory, which the main one may not.
std::optional<std::string> live_thread_directory(std::uint32_t pid);

struct ProcessOwner {
  uid_t user = 0;
  std::uint32_t own_pid = 0;  // In its own pid namespace.
};
std::optional<ProcessOwner> read_process_owner(const std::string& directory);

// On failure, see errno.
UniqueFd open_process_memory(std::uint32_t pid);
// As much as can be read.
std::string read_process_memory(std::uint32_t pid, std::uint64_t address, std::size_t size);

// `directory` is from live_thread_directory().
UniqueFd open_root_of(const std::string& directory);
// A link in a container must not lead out to the host's files. It fails before Linux 5.6.
UniqueFd open_in_root(int root, const std::string& path, int flags);

bool is_out_of_descriptors(int errnum);
// Whether this one may stay open for long, and leave enough for reading and storing.
bool can_spare_descriptor(int fd);

// A descriptor for reading, from an O_PATH one.
UniqueFd reopen_handle(int handle);
std::string handle_path(int handle);
// As much as can be read.
std::string read_at(int fd, std::uint64_t offset, std::size_t size);

}  // namespace oprof
