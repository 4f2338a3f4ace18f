#include "tests/support/shell.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/time.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

UniqueFd capture_file() {
  UniqueFd fd(::memfd_create("output", MFD_CLOEXEC));
  if (!fd) throw os_error("cannot capture output");
  ::fcntl(fd.get(), F_SETFL, O_APPEND);
  return fd;
}

std::string captured(const UniqueFd& fd) {
  return read_file(fmt::format("/proc/self/fd/{}", fd.get()));
}

}  // namespace

Background::Background(const std::string& command, const std::string& directory)
    : out_(capture_file()), err_(capture_file()), pid_(::fork()) {
  if (pid_ < 0) throw os_error("cannot fork");
  if (pid_ > 0) {
    ::setpgid(pid_, pid_);
    return;
  }
  ::setpgid(0, 0);
  ::signal(SIGINT, SIG_DFL);  // A test that runs in the background inherits it as ignored.
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(out_.get(), STDOUT_FILENO);
  ::dup2(err_.get(), STDERR_FILENO);
  if (::chdir(directory.c_str()) == 0) {
    ::execl("/bin/bash", "bash", "-o", "pipefail", "-c", command.c_str(), nullptr);
  }
  ::_exit(127);
}

Background::~Background() {
  if (ended_) return;
  ::kill(-pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::string Background::out() const { return captured(out_); }
std::string Background::err() const { return captured(err_); }

Outcome Background::wait() {
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  ended_ = true;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out(), err()};
}

Outcome run(const std::string& command, const std::string& directory) {
  return Background(command, directory).wait();
}

std::string output_of(const std::string& command, const std::string& directory) {
  Outcome outcome = run(command, directory);
  if (outcome.status != 0) {
    throw Error(fmt::format("`{}` exited with {}:\n{}", command, outcome.status, outcome.err));
  }
  return std::move(outcome.out);
}

std::string quote(const std::string& word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string as_nobody(const std::string& command) {
  return "setpriv --reuid=65534 --regid=65534 --clear-groups bash -c " + quote(command);
}

bool eventually(const std::function<bool()>& condition, int seconds) {
  const Nanoseconds deadline = monotonic_now() + seconds * kSecond;
  while (!condition()) {
    if (monotonic_now() > deadline) return false;
    ::usleep(20000);
  }
  return true;
}

std::string build_workload(const TempDir& directory, const std::string& source,
                           const std::string& flags) {
  const std::string_view file = base_name(source);
  std::string program = directory / std::string(file.substr(0, file.rfind('.')));
  output_of(fmt::format("{} {} {} -pthread -o {}", source.ends_with(".cpp") ? "g++" : "gcc",
                        quote(source_path("tests/workloads/" + source)), flags, quote(program)));
  return program;
}

}  // namespace oprof::test
