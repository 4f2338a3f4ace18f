#include "libop/base/user_access.h"

#include <endian.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "libop/base/files.h"
#include "libop/base/readers.h"

namespace oprof {
namespace {

std::vector<gid_t> groups_of(uid_t user) {
  const passwd* account = ::getpwuid(user);
  if (account == nullptr) return {};
  int count = 0;
  ::getgrouplist(account->pw_name, account->pw_gid, nullptr, &count);
  std::vector<gid_t> groups(count);
  if (::getgrouplist(account->pw_name, account->pw_gid, groups.data(), &count) < 0) return {};
  groups.resize(count);
  return groups;
}

// The entries for named users and for groups. Without an ACL, the mode gives the only one.
std::vector<posix_acl_xattr_entry> access_list(const std::string& path) {
  constexpr const char* kName = "system.posix_acl_access";
  constexpr ssize_t kHeader = sizeof(posix_acl_xattr_header);
  std::string bytes(std::max<ssize_t>(::getxattr(path.c_str(), kName, nullptr, 0), 0), '\0');
  const ssize_t size = ::getxattr(path.c_str(), kName, bytes.data(), bytes.size());
  if (size <= kHeader || bytes.empty()) return {{htole16(ACL_GROUP_OBJ), htole16(7), 0}};
  std::vector<posix_acl_xattr_entry> entries((size - kHeader) / sizeof(posix_acl_xattr_entry));
  std::memcpy(entries.data(), bytes.data() + kHeader, entries.size() * sizeof entries[0]);
  return entries;
}

// The check that acl(5) describes. `right` is ACL_READ or ACL_EXECUTE.
bool has_right(uid_t user, const std::vector<gid_t>& groups, const std::string& path,
               unsigned right) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || S_ISLNK(status.st_mode)) return false;
  if (status.st_uid == user) return true;  // An owner can change the mode.
  std::optional<bool> as_member;
  for (const posix_acl_xattr_entry& entry : access_list(path)) {
    const unsigned tag = le16toh(entry.e_tag);
    const id_t id = tag == ACL_GROUP_OBJ ? status.st_gid : le32toh(entry.e_id);
    const bool grants = (le16toh(entry.e_perm) & (status.st_mode >> 3) & right) != 0;
    if (tag == ACL_USER && id == user) return grants;
    if ((tag == ACL_GROUP || tag == ACL_GROUP_OBJ) && std::ranges::count(groups, id) != 0) {
      as_member = as_member.value_or(false) || grants;
    }
  }
  return as_member.value_or((status.st_mode & right) != 0);
}

}  // namespace

std::string path_of_open_file(int fd, const std::string& opened_as) {
  const std::optional<std::string> path = read_link("/proc/self/fd/" + std::to_string(fd));
  return path ? *path : real_path(opened_as).value_or("");
}

bool could_read(std::optional<uid_t> user, const std::string& path) {
  if (!path.starts_with('/')) return false;
  if (!user) return readers_of(path) == Readers::kAnyone;
  if (*user == 0 || *user == ::geteuid()) return true;  // The kernel has judged our own rights.
  const std::vector<gid_t> groups = groups_of(*user);
  bool allowed = has_right(*user, groups, path, ACL_READ);
  for (std::string above = path; allowed && above != "/";) {
    above = parent_directory(above);
    allowed = has_right(*user, groups, above, ACL_EXECUTE);
  }
  return allowed;
}

UniqueFd open_regular_file_as(const std::string& path, std::optional<uid_t> user) {
  UniqueFd fd = open_regular_file(path);
  if (!fd || could_read(user, path_of_open_file(fd.get(), path))) return fd;
  fd.reset();
  errno = EACCES;
  return {};
}

}  // namespace oprof
