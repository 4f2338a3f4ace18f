#include "libop/upkeep/access.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <vector>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/ipc/socket.h"
#include "libop/ipc/status_page.h"
#include "libop/session/claim.h"
#include "libop/session/directory.h"

namespace oprof {
namespace {

constexpr int kMostLinks = 40;

bool is_member_of(gid_t group) {
  std::vector<gid_t> groups(std::max(::getgroups(0, nullptr), 0));
  if (::getgroups(static_cast<int>(groups.size()), groups.data()) < 0) groups.clear();
  return group == ::getegid() || std::find(groups.begin(), groups.end(), group) != groups.end();
}

std::string user_name(uid_t uid) {
  const passwd* user = ::getpwuid(uid);
  return user != nullptr ? user->pw_name : std::to_string(uid);
}

// Follows a path as the kernel would, and looks at every directory and link on the way.
class PathInspection {
 public:
  explicit PathInspection(const std::string& path) : whole_(path) { queue(absolute_path(path)); }

  void run() {
    inspect(here_);
    while (!parts_.empty()) {
      const std::string part = parts_.front();
      parts_.pop_front();
      const std::string next =
          part == ".." ? parent_directory(here_) : absolute_path(here_ + "/" + part);
      if (!inspect(next)) return;
    }
    if (shared_) refuse_shared(here_);
  }

 private:
  void queue(const std::string& path) {
    const std::vector<std::string_view> parts = split(path, '/');
    parts_.insert(parts_.begin(), parts.begin(), parts.end());
  }

  // False if it does not exist.
  bool inspect(const std::string& path) {
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0) {
      const int errnum = errno;
      if (errnum == ENOENT || errnum == ENOTDIR) return false;
      throw os_error("cannot use " + whole_, errnum);
    }
    if (status.st_uid != 0 && status.st_uid != ::geteuid()) {
      refuse(fmt::format("{} belongs to the user {}", path, user_name(status.st_uid)), "");
    }
    if (S_ISLNK(status.st_mode)) {
      if (++links_ > kMostLinks) throw os_error("cannot use " + whole_, ELOOP);
      const std::string target = read_link(path).value_or("");
      if (target.starts_with('/')) here_ = "/";
      queue(target);
      return true;
    }
    shared_ = (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
    if (shared_ && (status.st_mode & S_ISVTX) == 0) refuse_shared(path);
    here_ = path;
    return true;
  }

  [[noreturn]] void refuse_shared(const std::string& path) const {
    refuse("other users may write to " + path,
           path == "/tmp" ? "" : fmt::format("run `chmod go-w {}`, or ", path));
  }

  [[noreturn]] void refuse(const std::string& reason, const std::string& cure) const {
    throw Error(fmt::format("another user could tamper with {}: {}", whole_, reason),
                cure +
                    "choose a --session-dir that only root can change, such as a new one "
                    "under /var/lib or /tmp");
  }

  std::string whole_;
  std::deque<std::string> parts_;
  std::string here_ = "/";
  bool shared_ = false;  // Others may add names to `here_`.
  int links_ = 0;
};

// With exactly this mode, whatever the umask: the group must get through to samples/.
void make_public_directories(const std::string& path) {
  if (path_exists(path)) return;
  make_public_directories(parent_directory(path));
  make_directories(path, 0755);
  ::chmod(path.c_str(), 0755);
}

}  // namespace

std::optional<gid_t> access_group() {
  const group* entry = ::getgrnam(kAccessGroup);
  if (entry == nullptr || (::geteuid() != 0 && !is_member_of(entry->gr_gid))) return std::nullopt;
  return entry->gr_gid;
}

void check_tamper_proof(const std::string& path) { PathInspection(path).run(); }

void check_daemon_directory(const std::string& directory) {
  const SessionPaths paths{directory};
  for (const std::string& path : {directory, paths.settings(), paths.images(), paths.samples(),
                                  paths.current(), paths.daemon_log()}) {
    check_tamper_proof(path);
  }
  check_session_directory(directory);
  // A daemon replaces these two. One that is ending removes them at any moment.
  const auto exists = [](const std::string& path) { return path_exists(path) || read_link(path); };
  const std::string socket = directory + "/" + kSocketName;
  struct stat status {};
  if (::lstat(socket.c_str(), &status) == 0 &&
      !(S_ISSOCK(status.st_mode) && is_session_directory(directory))) {
    throw foreign_file_error(socket);
  }
  if (exists(paths.status()) && !is_status_page(paths.status()) && exists(paths.status())) {
    throw foreign_file_error(paths.status());
  }
}

void make_restricted_directory(const std::string& path, std::optional<gid_t> readers) {
  make_directories(path, 0700);
  const UniqueFd fd(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  const mode_t mode = readers ? S_ISGID | 0750 : 0700;
  struct stat status {};
  const bool done = fd && ::fstat(fd.get(), &status) == 0 &&
                    (!readers || status.st_gid == *readers ||
                     ::fchown(fd.get(), static_cast<uid_t>(-1), *readers) == 0) &&
                    ((status.st_mode & ALLPERMS) == mode || ::fchmod(fd.get(), mode) == 0);
  if (!done) {
    const int errnum = errno;
    throw os_error("cannot keep other users from reading " + path, errnum,
                   "choose a --session-dir of your own, on a file system with Unix permissions");
  }
}

void prepare_daemon_directory(const std::string& directory, std::optional<gid_t> readers) {
  check_daemon_directory(directory);
  make_public_directories(directory);
  check_daemon_directory(directory);  // Under /tmp, somebody else may have made it first.
  claim_session_directory(directory);
  const SessionPaths paths{directory};
  make_restricted_directory(paths.samples(), readers);
  make_restricted_directory(paths.images(), readers);
}

}  // namespace oprof
