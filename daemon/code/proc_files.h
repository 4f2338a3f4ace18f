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
// A source file that the process names, in its own root or, once it has ended, in ours. Empty
// unless it is its user's or for everybody, and has at most 4 MiB.
std::string read_process_source(std::uint32_t pid, const std::string& path);
// Of the running kernel or one of its modules, from its notes under /sys.
std::string build_id_of_notes(const std::string& path = "/sys/kernel/notes");
// Quick, and never waits. False for a zombie.
bool has_ended(std::uint32_t pid);

}  // namespace oprof
