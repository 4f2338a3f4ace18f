// Who may read and change a session directory.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace oprof {

// The group oprofile, if it exists and we may give files to it.
std::optional<gid_t> access_group();

// Throws if a user other than root and us could change what `path` leads to, or what is in it.
// It need not exist yet. A private directory under a sticky one, such as /tmp, is safe.
void check_tamper_proof(const std::string& path);
// The same for a daemon's directory and the things in it that the daemon opens. It also throws if
// a daemon would replace a user's file there.
void check_daemon_directory(const std::string& directory);

// Creates a directory, or takes an existing one, for only us and `readers` to read. What is
// created in it later inherits the group.
void make_restricted_directory(const std::string& path, std::optional<gid_t> readers);
// Checks it, marks it as ours, and creates what is missing of it.
void prepare_daemon_directory(const std::string& directory, std::optional<gid_t> readers);

}  // namespace oprof
