#include "control/operf/run_directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "daemon/directory/access.h"
#include "daemon/directory/profiles.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/store/retention.h"
#include "libop/store/segment_reader.h"

namespace oprof {
namespace {

// Unlike the daemon, `sudo operf` must work in a user's own project. But in a shared place such
// as /tmp, a stranger may have laid the directory out as a trap.
void refuse_strangers_directory(const SessionPaths& paths) {
  const char* sudo_user = std::getenv("SUDO_UID");
  struct stat above {};
  ::stat(parent_directory(paths.directory).c_str(), &above);
  for (const std::string& path :
       {paths.directory, paths.samples(), paths.images(), paths.current()}) {
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0) continue;
    const uid_t owner = status.st_uid;
    if (owner == 0 || owner == ::geteuid()) continue;
    const bool is_host = owner == above.st_uid || (sudo_user && parse_unsigned(sudo_user) == owner);
    if (is_host && !S_ISLNK(status.st_mode)) continue;
    throw Error(fmt::format("{} belongs to another user (uid {})", path, owner),
                "remove it, or choose another --session-dir");
  }
}

SessionLock lock_run_directory(const SessionPaths& paths) {
  refuse_strangers_directory(paths);
  for (const std::string& path : {paths.directory, paths.samples(), paths.current()}) {
    if (!is_directory(path) || ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0) continue;
    const int errnum = errno;
    throw os_error("cannot write to " + path, errnum,
                   "choose another --session-dir; if `sudo operf` made this one, use sudo again "
                   "or remove it");
  }
  try {
    make_directories(paths.directory, 0755);
  } catch (const Error& error) {
    throw Error(error.what(), "choose a place that you may write to with --session-dir");
  }
  return SessionLock::take(paths.directory);
}

}  // namespace

RunDirectory::RunDirectory(const std::string& directory, bool append, bool restricted)
    : paths_{directory}, lock_(lock_run_directory(paths_)) {
  make_directories(paths_.samples(), 0755);
  if (append) {
    refuse_newer_segments(paths_.current());
  } else if (!list_directory(paths_.current()).empty()) {
    trash_profile(directory, "previous");
    try {
      rotated_ = save_current_profile(directory, "previous");
    } catch (const Error&) {
      restore_profile(directory, "previous");
      throw;
    }
  }
  created_ = !path_exists(paths_.current());
  try {
    create_profile(restricted);
  } catch (const Error&) {
    take_back();
    throw;
  }
}

void RunDirectory::create_profile(bool restricted) const {
  for (const std::string& path : {paths_.current(), paths_.images()}) {
    if (restricted) {
      make_restricted_directory(path, access_group());
    } else {
      make_directories(path, 0755);
    }
  }
}

RunDirectory::~RunDirectory() {
  if (!kept_) take_back();
}

void RunDirectory::take_back() const noexcept {
  try {
    if (created_) remove_tree(paths_.current());
    if (!rotated_ ||
        std::rename(paths_.profile("previous").c_str(), paths_.current().c_str()) != 0) {
      return;
    }
    restore_profile(paths_.directory, "previous");
  } catch (const Error& error) {
    warn(error.describe());
  }
}

void RunDirectory::tidy_up() const {
  if (!rotated_) return;
  try {
    empty_trash(paths_.directory);
    remove_unused_images(paths_.directory, started_);
  } catch (const Error& error) {
    warn("old data was not removed: " + error.describe());
  }
}

}  // namespace oprof
