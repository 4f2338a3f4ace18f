#include "libop/session/claim.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/session/directory.h"

namespace oprof {
namespace {

std::string session_mark(const std::string& directory) { return directory + "/.oprof_session"; }

// Of the name itself, even if it is a symbolic link. 0 if there is none.
mode_t mode_of_name(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_mode : 0;
}

bool holds_segments(const SessionPaths& paths) {
  for (const std::string& profile : list_directory(paths.samples())) {
    if (::access(paths.profile(profile).c_str(), R_OK) != 0) continue;
    for (const std::string& name : list_directory(paths.profile(profile))) {
      if (glob_matches("[0-9]????????[0-9]-[0-9]????????[0-9]-*-*.db", name)) return true;
    }
  }
  return false;
}

// As `opcontrol --init` leaves samples/ and images/.
bool is_empty_and_closed(const std::string& path) {
  const mode_t mode = mode_of_name(path);
  return S_ISDIR(mode) && (mode & S_IRWXO) == 0 && list_directory(path).empty();
}

// Ours is created private, and holds a pid unless the disk was full.
bool is_our_lock(const std::string& path, bool in_session) {
  const mode_t mode = mode_of_name(path);
  const std::string text = try_read_file(path).value_or("");
  return S_ISREG(mode) && (in_session || (mode & ALLPERMS) == 0600) &&
         (text.empty() || parse_unsigned(trim(text), 10));
}

}  // namespace

bool is_session_directory(const std::string& directory) {
  const SessionPaths paths{directory};
  return path_exists(session_mark(directory)) || path_exists(paths.daemon_log()) ||
         path_exists(paths.operf_log()) || holds_segments(paths) ||
         (is_empty_and_closed(paths.samples()) && is_empty_and_closed(paths.images()));
}

void check_session_directory(const std::string& directory) {
  if (path_exists(directory) && !is_directory(directory)) {
    throw Error("the session directory " + directory + " is not a directory",
                "choose another --session-dir");
  }
  // Each name is looked at before the mark, which another writer may be making just now.
  const SessionPaths paths{directory};
  for (const std::string& path : {paths.samples(), paths.images(), paths.current()}) {
    const mode_t mode = mode_of_name(path);
    if (S_ISLNK(mode)) {
      throw Error(path + " is a symbolic link, and what it leads to may not be ours to change",
                  "choose another --session-dir; to use another disk, link the whole directory");
    }
    if (mode != 0 && !(S_ISDIR(mode) && is_session_directory(directory))) {
      throw foreign_file_error(path);
    }
  }
  for (const std::string& path : {paths.lock(), directory + "/opcontrol.lock"}) {
    // Its holder may remove it at any moment.
    if (mode_of_name(path) != 0 && !is_our_lock(path, is_session_directory(directory)) &&
        mode_of_name(path) != 0) {
      throw foreign_file_error(path);
    }
  }
}

void claim_session_directory(const std::string& directory) {
  check_session_directory(directory);
  make_directories(directory, 0755);
  // Empty, so that a full disk has room for it.
  const UniqueFd mark(
      ::open(session_mark(directory).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  const int errnum = errno;
  if (!mark && errnum != EEXIST) throw os_error("cannot write in " + directory, errnum);
}

Error foreign_file_error(const std::string& path) {
  return Error(path + " was not made by oprof, and a session needs that name",
               "give --session-dir a directory of its own, such as " + parent_directory(path) +
                   "/oprofile_data");
}

}  // namespace oprof
