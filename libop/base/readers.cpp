#include "libop/base/readers.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <tuple>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {

Readers readers_of(const std::string& path) {
  const auto grants = [](const std::string& file, mode_t rights) {
    struct stat status {};
    return ::stat(file.c_str(), &status) == 0 && (status.st_mode & rights) == rights;
  };
  std::optional<std::string> place = real_path(path);
  if (!place || !grants(*place, S_IRGRP | S_IROTH)) return Readers::kOwner;
  if (!is_directory(*place)) place = parent_directory(*place);
  for (; grants(*place, S_IXGRP | S_IXOTH); place = parent_directory(*place)) {
    if (*place == "/") return Readers::kAnyone;
  }
  return Readers::kOwner;
}

std::optional<Account> sudo_caller() {
  const auto number = [](const char* variable) {
    const char* text = std::getenv(variable);
    return parse_unsigned(text == nullptr ? "" : text);
  };
  const std::optional<std::uint64_t> uid = number("SUDO_UID");
  if (::geteuid() != 0 || uid.value_or(0) == 0) return std::nullopt;
  return Account{static_cast<uid_t>(*uid),
                 static_cast<gid_t>(number("SUDO_GID").value_or(::getegid()))};
}

// Some file systems have no owners, and the output is still wanted there.
void give_to_caller(int fd) {
  if (const auto caller = sudo_caller()) std::ignore = ::fchown(fd, caller->uid, caller->gid);
}

void give_tree_to_caller(const std::string& path) {
  const std::optional<Account> caller = sudo_caller();
  struct stat status {};
  if (!caller || ::lstat(path.c_str(), &status) != 0) return;
  // A directory goes last: from then on, its new owner can put links in it.
  if (S_ISDIR(status.st_mode)) {
    for (const std::string& name : list_directory(path)) {
      give_tree_to_caller(fmt::format("{}/{}", path, name));
    }
  }
  std::ignore = ::lchown(path.c_str(), caller->uid, caller->gid);
}

}  // namespace oprof
