// What another user could read, judged by modes and ACLs, so that it needs no privilege.
// Where no user is given, it is what every user could.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "libop/base/unique_fd.h"

namespace oprof {

// The real path of an open file. Unlike `opened_as`, it does not change when a link does.
std::string path_of_open_file(int fd, const std::string& opened_as);

// For the real path of a file that we have opened ourselves.
bool could_read(std::optional<uid_t> user, const std::string& path);

// As open_regular_file(), but it fails with EACCES unless that user could have read the file too.
UniqueFd open_regular_file_as(const std::string& path, std::optional<uid_t> user);

}  // namespace oprof
