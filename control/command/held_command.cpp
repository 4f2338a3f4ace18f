#include "control/command/held_command.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

#include "libop/base/child_status.h"
#include "libop/base/exit_status.h"
#include "libop/base/files.h"
#include "libop/base/spawn.h"

namespace oprof {
namespace {

std::string how_to_run(const std::string& name, int errnum) {
  if (errnum == EACCES) return "check that it is an executable file";
  if (errnum != ENOENT) return "";
  if (!path_exists(name)) return "check its spelling, or give its path";
  return name.find('/') == std::string::npos ? "write ./" + name
                                             : "its interpreter or its loader is missing";
}

ErrorWithStatus cannot_run(const std::string& name, int errnum) {
  return {errnum == ENOENT ? 127 : 126, fmt::format("cannot run {}: {}", name, errno_text(errnum)),
          how_to_run(name, errnum)};
}

[[noreturn]] void wait_then_exec(int channel, char* const* arguments, char* const* environment) {
  char go = 0;
  if (TEMP_FAILURE_RETRY(::read(channel, &go, 1)) != 1) ::_exit(1);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::execvpe(arguments[0], arguments, environment);
  const int errnum = errno;
  ::send(channel, &errnum, sizeof errnum, MSG_NOSIGNAL);
  ::_exit(1);
}

}  // namespace

HeldCommand::HeldCommand(const std::vector<std::string>& words,
                         std::vector<std::string> environment)
    : program_(words.at(0)) {
  const std::vector<std::string> given = environment;
  for (char** ours = environ; *ours != nullptr; ++ours) {
    const std::string_view name(*ours, std::string_view(*ours).find('=') + 1);
    const auto replaces = [&](const std::string& it) {
      return !name.empty() && it.starts_with(name);
    };
    if (std::ranges::none_of(given, replaces)) environment.emplace_back(*ours);
  }
  const std::vector<char*> variables = c_strings(environment);
  // spawn() cannot stop short of the exec.
  const std::vector<char*> arguments = c_strings(words);
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw os_error("cannot start " + program_);
  }
  channel_.reset(ends[0]);
  const UniqueFd theirs(ends[1]);
  // If our parent left it ignored, the kernel would throw the exit status away.
  std::signal(SIGCHLD, SIG_DFL);
  pid_ = ::fork();
  if (pid_ < 0) throw os_error("cannot start " + program_);
  if (pid_ == 0) {
    channel_.reset();
    wait_then_exec(theirs.get(), arguments.data(), variables.data());
  }
}

HeldCommand::~HeldCommand() {
  if (channel_) {
    ::shutdown(channel_.get(), SHUT_RDWR);
    wait();
  }
  ::waitpid(pid_, nullptr, WNOHANG);
}

void HeldCommand::release() {
  const UniqueFd channel = std::move(channel_);
  ::send(channel.get(), "", 1, MSG_NOSIGNAL);
  int errnum = 0;
  if (TEMP_FAILURE_RETRY(::read(channel.get(), &errnum, sizeof errnum)) == sizeof errnum) {
    wait();
    throw cannot_run(program_, errnum);
  }
}

void require_program(const std::string& name) {
  if (find_program(name)) return;
  throw cannot_run(name,
                   name.find('/') != std::string::npos && path_exists(name) ? EACCES : ENOENT);
}

std::optional<int> HeldCommand::check(bool block) {
  if (const auto raw = status_ ? std::nullopt : peek_wait_status(pid_, block, &usage_)) {
    fatal_signal_ = WIFSIGNALED(*raw) ? WTERMSIG(*raw) : 0;
    status_ = fatal_signal_ != 0 ? 128 + fatal_signal_ : WEXITSTATUS(*raw);
  }
  return status_;
}

}  // namespace oprof
