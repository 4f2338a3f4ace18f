#include "control/ocount/watch.h"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <csignal>
#include <string>

#include "daemon/tasks/procfs.h"
#include "libop/base/error.h"

namespace oprof {
namespace {

constexpr Nanoseconds kTargetCheckPeriod = 100 * kMillisecond;

bool thread_lives(int thread) {
  const std::optional<ProcessStat> stat = read_process_stat(fmt::format("/proc/{}", thread));
  return stat && !stat->zombie;
}

// The main thread may end before the others.
bool process_lives(int process) {
  return thread_lives(process) ||
         std::ranges::any_of(Procfs().threads(static_cast<std::uint32_t>(process)), thread_lives);
}

}  // namespace

std::vector<int> threads_to_count(const CountRequest& request) {
  const bool whole = request.scope == CountScope::kProcesses;
  std::vector<int> threads;
  for (const int id : request.ids) {
    if (whole ? !process_lives(id) : !thread_lives(id)) {
      throw Error(fmt::format("there is no {} {}", whole ? "process" : "thread", id),
                  "ps -eL lists them");
    }
    const auto pid = static_cast<std::uint32_t>(id);
    const std::vector<std::uint32_t> own = whole ? Procfs().threads(pid) : std::vector{pid};
    threads.insert(threads.end(), own.begin(), own.end());
  }
  std::sort(threads.begin(), threads.end());
  threads.erase(std::unique(threads.begin(), threads.end()), threads.end());
  return threads;
}

Watch::Watch(const CountRequest& request)
    : request_(request), signals_({SIGINT, SIGTERM, SIGCHLD}) {}

void Watch::read_signals(HeldCommand* command) {
  while (const std::optional<signalfd_siginfo> signal = signals_.next()) {
    if (signal->ssi_signo == SIGCHLD) continue;
    interrupted_ = true;
    // A terminal's Ctrl-C has reached the command already.
    if (command != nullptr && signal->ssi_code != SI_KERNEL && !command->poll()) {
      ::kill(command->pid(), static_cast<int>(signal->ssi_signo));
    }
  }
}

bool Watch::targets_live() const {
  return request_.counts_cpus() ||
         std::any_of(request_.ids.begin(), request_.ids.end(),
                     request_.scope == CountScope::kProcesses ? process_lives : thread_lives);
}

bool Watch::wait_until(Nanoseconds deadline, Meter& meter, HeldCommand* command) {
  std::vector<pollfd> watched = {{signals_.fd(), POLLIN}};
  for (const int fd : meter.descriptors()) watched.push_back({fd, POLLIN});
  const bool checks_targets = command == nullptr && !request_.counts_cpus();
  for (;;) {
    read_signals(command);
    if (command != nullptr ? command->poll().has_value() : interrupted_ || !targets_live()) {
      return false;
    }
    const Nanoseconds left = deadline - monotonic_now();
    if (left <= 0) return true;
    const Nanoseconds nap = std::min(left, checks_targets ? kTargetCheckPeriod : kHour);
    const timespec timeout{nap / kSecond, nap % kSecond};
    ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
    meter.drain();
  }
}

}  // namespace oprof
