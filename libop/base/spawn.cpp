#include "libop/base/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

namespace oprof {

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t at = 0; at < strings.size(); ++at) {
    pointers[at] = const_cast<char*>(strings[at].c_str());
  }
  return pointers;
}

pid_t spawn(const Spawn& how) {
  const std::vector<char*> arguments = c_strings(how.words);
  const std::vector<char*> variables =
      how.environment ? c_strings(*how.environment) : std::vector<char*>();
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const auto& [child_fd, our_fd] : how.redirections) {
    our_fd == kDevNull
        ? ::posix_spawn_file_actions_addopen(&actions, child_fd, "/dev/null", O_RDWR, 0)
        : ::posix_spawn_file_actions_adddup2(&actions, our_fd, child_fd);
  }
  if (how.close_from != 0) ::posix_spawn_file_actions_addclosefrom_np(&actions, how.close_from);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, how.own_session ? POSIX_SPAWN_SETSID : 0);
  pid_t child = -1;
  const int errnum =
      ::posix_spawnp(&child, how.program.empty() ? arguments[0] : how.program.c_str(), &actions,
                     &attributes, arguments.data(), how.environment ? variables.data() : environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  errno = errnum;
  return errnum == 0 ? child : -1;
}

int wait_for_child(pid_t child) {
  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return -1;
  }
  return status;
}

}  // namespace oprof
