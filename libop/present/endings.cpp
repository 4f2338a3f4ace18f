#include "libop/present/endings.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

namespace oprof {

std::optional<int> exit_status_of(const Process& process) {
  if (process.wait_status < 0 || !WIFEXITED(process.wait_status)) return std::nullopt;
  return WEXITSTATUS(process.wait_status);
}

std::optional<int> fatal_signal_of(const Process& process) {
  if (process.wait_status < 0 || !WIFSIGNALED(process.wait_status)) return std::nullopt;
  return WTERMSIG(process.wait_status);
}

bool has_crashed(const Process& process) {
  constexpr int kFaults[] = {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
  return std::ranges::count(kFaults, fatal_signal_of(process).value_or(0)) != 0;
}

std::string failure_of(const Process& process) {
  if (const std::optional<int> signal = fatal_signal_of(process)) {
    return fmt::format("was killed by signal {} ({})", *signal, ::strsignal(*signal));
  }
  const int status = exit_status_of(process).value_or(0);
  return status == 0 ? "" : fmt::format("exited with status {}", status);
}

std::vector<std::string> failures_of(const Profile& profile) {
  std::vector<std::string> failures;
  const std::vector<Process>& runs = profile.runs;
  const auto failed = [](const Process& run) { return run.wait_status > 0; };
  if (const auto first = std::ranges::find_if(runs, failed); first != runs.end()) {
    const auto more = std::ranges::count_if(runs, failed) - 1;
    failures.push_back(fmt::format(
        "{} {}{}, so the profile may lack part of its work",
        runs.size() == 1 ? "the command"
                         : fmt::format("run {} of {}", first - runs.begin() + 1, runs.size()),
        failure_of(*first), more == 0 ? "" : fmt::format(", and {} more failed", more)));
  }
  if (!profile.crashes.empty()) {
    const Process& first = profile.crashes.front();
    const std::size_t more = profile.crashes.size() - 1;
    failures.push_back(fmt::format("{} (pid {}) crashed: it {}{}", first.name, first.pid,
                                   failure_of(first),
                                   more == 0 ? "" : fmt::format(", and {} more crashed", more)));
  }
  return failures;
}

}  // namespace oprof
