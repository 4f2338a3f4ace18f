#include "report/optop/private_daemon.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/spawn.h"
#include "libop/base/text.h"
#include "libop/ipc/status_page.h"

namespace oprof::top {
namespace {

constexpr const char* kWithoutDaemon =
    "run optop as root, or record your own command with `operf COMMAND` and browse it with "
    "`optop session:current`";

Error failure_from(const std::string& log) {
  const std::string text = try_read_file(log).value_or("");
  std::vector<std::string> lines;
  for (const std::string_view line : split(trim(text), '\n')) lines.emplace_back(trim(line));
  return Error("cannot start a private daemon: " + join(lines, "; "),
               geteuid() == 0 ? "" : kWithoutDaemon);
}

}  // namespace

PrivateDaemon::PrivateDaemon(const std::vector<std::string>& events) {
  const std::string log = directory_.path() + "/log";
  std::vector<std::string> words = {own_directory() + "/oprofiled", "--foreground",
                                    "--session-dir=" + session_directory()};
  words.emplace_back("--max-size=256M");
  if (!events.empty()) words.emplace_back("--callgraph=4096");
  for (const std::string& event : events) words.push_back("--events=" + event);
  // Its samples are about to be erased, and it leaves nothing in the kernel, so it may be killed.
  words.push_back("--killed-with=" + std::to_string(getpid()));
  const UniqueFd output(open(log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  pid_ = spawn({.words = words,
                .redirections = {{STDOUT_FILENO, output.get()},
                                 {STDERR_FILENO, output.get()},
                                 {STDIN_FILENO, directory_.lifeline()}},
                .own_session = true});  // Ctrl-Z must not stop the draining of its rings.
  if (pid_ < 0) throw os_error("cannot start a private daemon: cannot run " + words[0]);

  while (waitpid(pid_, nullptr, WNOHANG) == 0) {
    const auto status = read_daemon_status(session_directory());
    if (status && status->sampling) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw failure_from(log);
}

PrivateDaemon::~PrivateDaemon() {
  kill(pid_, SIGKILL);
  wait_for_child(pid_);
}

}  // namespace oprof::top
