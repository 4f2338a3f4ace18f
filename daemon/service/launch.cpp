#include "daemon/service/launch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <string>

#include "libop/base/error.h"
#include "libop/base/spawn.h"

namespace oprof {
namespace {

// The protocol of sd_notify(3), which is one datagram: not worth a library.
void notify_service_manager(std::string_view state) {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  const std::string name = variable != nullptr ? variable : "";
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.empty() || name.size() > sizeof address.sun_path) return;
  name.copy(address.sun_path, name.size());
  if (name[0] == '@') address.sun_path[0] = '\0';
  const UniqueFd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address),
           offsetof(sockaddr_un, sun_path) + name.size());
}

void silence(int fd) {
  UniqueFd null(::open("/dev/null", O_RDWR));
  if (null.get() == fd) {
    (void)null.release();  // It was closed, and must not be taken by a file of ours.
  } else {
    ::dup2(null.get(), fd);
  }
}

int await_readiness(pid_t child, const UniqueFd& from_child) {
  char ready = 0;
  if (::read(from_child.get(), &ready, 1) == 1) return 0;
  const int status = wait_for_child(child);
  if (WIFSIGNALED(status)) {
    throw Error(fmt::format("the daemon died while starting: {}", ::strsignal(WTERMSIG(status))));
  }
  return 1;
}

}  // namespace

std::optional<int> Launch::detach() {
  // A pipe that we inherited would keep its reader waiting for as long as we run.
  ::closefrom(STDERR_FILENO + 1);
  silence(STDIN_FILENO);
  silence(STDOUT_FILENO);
  if (::fcntl(STDERR_FILENO, F_GETFD) < 0) silence(STDERR_FILENO);
  ::signal(SIGCHLD, SIG_DFL);
  ::unsetenv("NOTIFY_SOCKET");  // It is meant for the service that ran us.

  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) throw os_error("cannot create a pipe");
  const UniqueFd from_child(ends[0]);
  to_parent_.reset(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) throw os_error("cannot start the daemon");
  if (child > 0) {
    to_parent_.reset();
    return await_readiness(child, from_child);
  }
  ::setsid();
  return std::nullopt;
}

void Launch::announce_ready() {
  notify_service_manager("READY=1");
  if (!to_parent_) return;
  silence(STDERR_FILENO);
  [[maybe_unused]] const ssize_t written = ::write(to_parent_.get(), "1", 1);
  to_parent_.reset();
}

void Launch::announce_stopping() { notify_service_manager("STOPPING=1"); }

}  // namespace oprof
