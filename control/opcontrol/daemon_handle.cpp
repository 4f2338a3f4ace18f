#include "control/opcontrol/daemon_handle.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <vector>

#include "daemon/settings/daemonrc.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/spawn.h"
#include "libop/base/text.h"
#include "libop/ipc/client.h"
#include "libop/ipc/process_status.h"

namespace oprof {
namespace {

constexpr Nanoseconds kLongestWait = 3 * kMinute;
constexpr useconds_t kRetryMicroseconds = 5000;

SessionLock wait_for_turn(const std::string& directory) {
  const Nanoseconds deadline = monotonic_now() + kLongestWait;
  for (;; ::usleep(kRetryMicroseconds)) {
    if (auto turn = SessionLock::try_take(directory, "opcontrol.lock")) return std::move(*turn);
    if (monotonic_now() < deadline) continue;
    throw Error("another opcontrol has been busy with " + directory + " for minutes",
                "its pid is in " + directory + "/opcontrol.lock");
  }
}

// The error that oprofiled printed, as our own.
Error launch_failure(std::string_view output) {
  constexpr std::string_view kPrefix = "oprofiled error: ";
  std::vector<std::string> lines;
  for (const std::string_view line : split(trim(output), '\n')) {
    if (line.starts_with(kPrefix)) lines.clear();
    lines.emplace_back(trim(line.substr(line.starts_with(kPrefix) ? kPrefix.size() : 0)));
  }
  return Error("the daemon did not start: " + lines.front(),
               join({lines.begin() + 1, lines.end()}, "\n"));
}

// oprofiled leaves a child behind, and exits once that is ready.
void run_launcher(const std::vector<std::string>& words) {
  const UniqueFd errors(::memfd_create("oprofiled errors", MFD_CLOEXEC));
  if (!errors) throw os_error("cannot start the daemon");

  ::signal(SIGCHLD, SIG_DFL);
  const pid_t child = spawn({.words = words, .redirections = {{STDERR_FILENO, errors.get()}}});
  if (const int errnum = errno; child < 0) throw os_error("cannot run " + words[0], errnum);
  if (wait_for_child(child) == 0) return;
  throw launch_failure(read_file(fmt::format("/proc/self/fd/{}", errors.get())));
}

}  // namespace

DaemonHandle::DaemonHandle(std::string directory) : directory_(std::move(directory)) {
  if (!is_directory(directory_)) return;
  turn_.emplace(wait_for_turn(directory_));
  find_daemon_or_lock();
}

void DaemonHandle::find_daemon_or_lock() {
  status_.reset();
  const Nanoseconds deadline = monotonic_now() + kLongestWait;
  for (;; ::usleep(kRetryMicroseconds)) {
    if (std::optional<SessionLock> lock = SessionLock::try_take(directory_)) {
      if (lock->was_stale()) note("Detected stale lock file. Removing.");
      lock_.emplace(std::move(*lock));
      return;
    }
    if (ask_daemon(directory_, {Verb::kPing}) && (status_ = read_daemon_status(directory_))) return;
    const std::string holder = process_status_field(lock_holder(directory_), "Name");
    if (holder == "operf" || holder == "opimport" || monotonic_now() > deadline) {
      throw_session_in_use(directory_);
    }
  }
}

bool DaemonHandle::responds() const {
  try {
    return ask_daemon(directory_, {Verb::kPing}, 5 * kSecond).has_value();
  } catch (const Error&) {
    return false;
  }
}

bool DaemonHandle::ask(Verb verb, const std::string& argument) {
  const std::optional<Reply> reply = ask_daemon(directory_, {verb, argument});
  if (!reply) {
    throw Error("the daemon of " + directory_ + " has just ended",
                "see " + directory_ + "/samples/oprofiled.log, and run the command again");
  }
  return reply->changed;
}

void DaemonHandle::launch(bool verbose) {
  std::vector<std::string> words = {daemon_program(), "--session-dir=" + directory_, "--paused"};
  if (verbose) words.emplace_back("--verbose");
  lock_.reset();
  run_launcher(words);
  find_daemon_or_lock();
}

void DaemonHandle::shut_down() {
  ask_daemon(directory_, {Verb::kShutdown});
  find_daemon_or_lock();
}

std::string daemon_program() {
  std::optional<std::string> program = find_program(own_directory() + "/oprofiled");
  if (!program) program = find_program("oprofiled");
  if (!program) {
    throw Error("cannot find oprofiled in " + own_directory() + " or in $PATH",
                "install it beside opcontrol");
  }
  return *program;
}

Settings live_settings(const DaemonStatus& status, const std::string& directory) {
  return parse_daemonrc(status.settings, "the daemon's settings", default_settings(directory));
}

}  // namespace oprof
