// Who may read what we write. An output is never open to more people than its sources.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace oprof {

// In order, so that std::min gives the readers of something made from two sources.
enum class Readers { kOwner, kAnyone };

// kAnyone only if every user can read `path`, through every directory above it.
Readers readers_of(const std::string& path);

// `mode` without the group's and others' rights, unless anyone may read.
inline mode_t mode_for(Readers readers, mode_t mode) {
  return readers == Readers::kAnyone ? mode : mode & 0700;
}

struct Account {
  uid_t uid = 0;
  gid_t gid = 0;
};

// The user who called sudo, if we are root by way of it.
std::optional<Account> sudo_caller();

// Hands something that we have just made to the user who called sudo, if one did.
void give_to_caller(int fd);
// The same for a directory with all that it holds. Nobody else may be able to write in it yet.
void give_tree_to_caller(const std::string& path);

}  // namespace oprof
