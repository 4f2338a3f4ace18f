// Locks that belong to an open file. Classic POSIX locks, which Boost's file_lock takes, belong
// to the process, and are lost as soon as any part of it opens and closes the same file.
#pragma once

#include <string>

namespace oprof {

// False if another holds it. `path` is for the error message.
bool try_lock_file(int fd, const std::string& path);
// Whether another holds it. Reading access is enough to ask.
bool is_file_locked(int fd);
// Whether `path` still leads to the open file.
bool is_file_at(int fd, const std::string& path);

}  // namespace oprof
