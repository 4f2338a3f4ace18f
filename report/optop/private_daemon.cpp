#include "report/optop/private_daemon.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <thread>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/ipc/status_page.h"

namespace oprof::top {
namespace {

constexpr const char* kWithoutDaemon =
    "run optop as root, or record your own command with `operf COMMAND` and browse it with "
    "`optop session:current`";

[[noreturn]] void become_daemon(std::vector<std::string> words, const std::string& log,
                                pid_t parent) {
  // Its samples are about to be erased, and it leaves nothing in the kernel, so it may be killed.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  setsid();  // Ctrl-Z must not stop the draining of its rings.
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(open(log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDOUT_FILENO);
  dup2(STDOUT_FILENO, STDERR_FILENO);
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  execv(argv[0], argv.data());
  dprintf(STDERR_FILENO, "cannot run %s: %s\n", argv[0], errno_text(errno).c_str());
  _exit(127);
}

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
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw os_error("cannot start a private daemon");
  if (pid_ == 0) become_daemon(words, log, parent);

  while (waitpid(pid_, nullptr, WNOHANG) == 0) {
    const auto status = read_daemon_status(session_directory());
    if (status && status->sampling) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw failure_from(log);
}

PrivateDaemon::~PrivateDaemon() {
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
}

}  // namespace oprof::top
