#include "daemon/directory/profiles.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <climits>
#include <cstdio>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/session/directory.h"

namespace oprof {
namespace {

constexpr const char* kTrash = ".erased";

// False if there is none of that name.
bool rename_profile(const SessionPaths& paths, const std::string& from, const std::string& to) {
  if (::rename(paths.profile(from).c_str(), paths.profile(to).c_str()) != 0) {
    const int errnum = errno;
    if (errnum == ENOENT) return false;
    throw os_error("cannot move " + paths.profile(from), errnum);
  }
  sync_directory(paths.samples());
  return true;
}

}  // namespace

void check_save_name(const std::string& directory, const std::string& name) {
  if (name.empty() || name.size() > NAME_MAX || name.starts_with('.') ||
      name.find('/') != std::string::npos || printable(name) != name) {
    throw Error(fmt::format("\"{}\" cannot be the name of a session", name),
                "choose a name that has no slash and does not start with a dot");
  }
  if (name == "current" || name.starts_with("oprofiled.log") || name.starts_with("operf.log")) {
    throw Error(fmt::format("the name \"{}\" is reserved", name), "choose another name");
  }
  const std::string path = SessionPaths{directory}.profile(name);
  struct stat status {};
  if (::lstat(path.c_str(), &status) == 0) {
    throw Error(fmt::format("session {} already exists", path),
                "choose another name, or remove that directory");
  }
}

bool save_current_profile(const std::string& directory, const std::string& name) {
  const SessionPaths paths{directory};
  check_save_name(directory, name);
  return !list_directory(paths.current()).empty() && rename_profile(paths, "current", name);
}

void trash_profile(const std::string& directory, const std::string& name) {
  empty_trash(directory);
  rename_profile({directory}, name, kTrash);
}

void restore_profile(const std::string& directory, const std::string& name) {
  rename_profile({directory}, kTrash, name);
}

void empty_trash(const std::string& directory) {
  remove_tree(SessionPaths{directory}.profile(kTrash));
}

}  // namespace oprof
