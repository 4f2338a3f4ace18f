#include "control/operf/recording_run.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>

#include "control/command/held_command.h"
#include "control/operf/closing.h"
#include "control/operf/run_directory.h"
#include "daemon/collector/collector.h"
#include "daemon/directory/log_file.h"
#include "daemon/service/closing_counters.h"
#include "daemon/service/confinement.h"
#include "daemon/service/signal_queue.h"
#include "events/open.h"
#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/ipc/process_status.h"
#include "libop/present/header.h"

namespace oprof {
namespace {

// How long a command gets to end by itself, once we have asked it to.
constexpr Nanoseconds kGraceToEnd = 5 * kSecond;

// Becomes readable when the process ends.
UniqueFd watch_process(pid_t pid) {
  UniqueFd process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  if (process) return process;
  const int errnum = errno;
  const std::string group = process_status_field(std::to_string(pid), "Tgid");
  if (group.empty()) {
    throw Error(fmt::format("there is no process {}", pid), "find its pid with `pgrep NAME`");
  }
  if (group != std::to_string(pid)) {
    throw Error(fmt::format("{} is a thread of the process {}", pid, group),
                fmt::format("profile it with --pid={}, and report with tid:{}", group, pid));
  }
  throw os_error(fmt::format("cannot watch the process {}", pid), errnum);
}

std::vector<int> signals_to_catch() {
  std::vector<int> signals = {SIGINT, SIGTERM, SIGQUIT, SIGCHLD};
  struct sigaction hangup {};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) signals.push_back(SIGHUP);  // Not under nohup.
  return signals;
}

std::vector<pid_t> with_descendants(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  for (const std::string& name : list_directory("/proc")) {
    const auto pid = parse_unsigned(name);
    const auto parent = pid ? parse_unsigned(process_status_field(name, "PPid")) : std::nullopt;
    if (parent) children.emplace(*parent, *pid);
  }
  std::vector<pid_t> family = {root};
  for (std::size_t i = 0; i < family.size(); ++i) {
    while (auto child = children.extract(family[i])) family.push_back(child.mapped());
  }
  return family;
}

CpuTimes cpu_times(const rusage& usage) {
  const auto length = [](timeval time) {
    return time.tv_sec * kSecond + time.tv_usec * kMicrosecond;
  };
  return {length(usage.ru_utime), length(usage.ru_stime)};
}

class RecordingRun {
 public:
  explicit RecordingRun(const RunRequest& request) : request_(request) {}

  int run() {
    if (request_.system_wide) check_may_profile_system();
    if (request_.pid) process_ = watch_process(*request_.pid);
    if (!request_.command.empty()) command_.emplace(request_.command);
    forbid_core_dumps();
    signals_.emplace(signals_to_catch());

    RunDirectory directory(request_.directory, request_.append,
                           request_.system_wide || may_profile_kernel());
    LogFile log(directory.paths().operf_log(), request_.verbose);
    Collector collector(config(log));
    collector.start();
    announce_start();
    if (command_) command_->release();
    directory.keep();

    wait_for_end();
    const bool whole_command = command_ && command_->poll();
    const std::optional<Error> failure = finish(collector);
    if (command_ && !whole_command) end_command();
    directory.tidy_up();
    log_closing_counters(log, collector.statistics());
    if (failure)
      throw Error(std::string("the profile is incomplete: ") + failure->what(), failure->fix());
    announce_end(collector.statistics(), whole_command, directory.paths().operf_log());
    // Interrupting a command that only set the length is the usual way to stop early.
    const bool stopped_early = interrupted_ && target().kind != Target::Kind::kCommand;
    return whole_command && !stopped_early ? command_->wait() : 0;
  }

 private:
  [[nodiscard]] Target target() const {
    if (request_.system_wide) return {};
    if (request_.pid) return {Target::Kind::kProcess, *request_.pid};
    return {Target::Kind::kCommand, command_->pid()};
  }

  [[nodiscard]] std::string subject() const {
    if (request_.system_wide) return "";
    if (request_.pid) return fmt::format("pid {}", *request_.pid);
    return request_.plan.sampling.command_lines ? join(request_.command, " ") : request_.command[0];
  }

  [[nodiscard]] CollectorConfig config(LogFile& log) const {
    return {.settings = request_.plan.sampling,
            .target = target(),
            .session_directory = request_.directory,
            .recording = {.command = subject()},
            .log = [&log](const std::string& line) { log.write(line); }};
  }

  void announce_start() const {
    if (!command_) {
      std::printf("operf: Press Ctl-c or 'kill -SIGINT %d' to stop profiling\n", ::getpid());
      std::fflush(stdout);
    }
    note("operf: Profiler started");
  }

  // Sleeps until a signal comes. False once the time is up, or the watched process has ended.
  bool keep_waiting(std::optional<Nanoseconds> deadline, bool watch_target) {
    const Nanoseconds left = deadline ? *deadline - monotonic_now() : kHour;
    if (left <= 0) return false;
    pollfd watched[] = {{signals_->fd(), POLLIN, 0},
                        {watch_target ? process_.get() : -1, POLLIN, 0}};
    ::poll(watched, 2, static_cast<int>(std::min(left, kHour) / kMillisecond) + 1);
    return watched[1].revents == 0;
  }

  void wait_for_end() {
    std::optional<Nanoseconds> deadline;
    if (request_.duration) deadline = monotonic_now() + *request_.duration;
    while (!(command_ && command_->poll()) && keep_waiting(deadline, true)) {
      while (const std::optional<signalfd_siginfo> signal = signals_->next()) {
        if (signal->ssi_signo == SIGCHLD) continue;
        interrupted_ = true;
        if (!command_) return;
        // The terminal has told the command too, which may well take Ctrl-C and carry on.
        if (signal->ssi_code == SI_KERNEL && signal->ssi_signo != SIGHUP) continue;
        signal_command(static_cast<int>(signal->ssi_signo));
        const Nanoseconds grace_ends = monotonic_now() + kGraceToEnd;
        deadline = std::min(deadline.value_or(grace_ends), grace_ends);
      }
    }
  }

  // With its descendants, as a terminal would signal a job.
  void signal_command(int signal) {
    if (command_->poll()) return;
    for (const pid_t pid : with_descendants(command_->pid())) ::kill(pid, signal);
  }

  static std::optional<Error> finish(Collector& collector) {
    try {
      collector.finish();
      return std::nullopt;
    } catch (const Error& error) {
      return error;
    }
  }

  void end_command() {
    for (const int signal : {SIGTERM, SIGKILL}) {
      signal_command(signal);
      const Nanoseconds deadline = monotonic_now() + kGraceToEnd;
      while (!command_->poll() && keep_waiting(deadline, false)) signals_->next();
    }
  }

  void announce_command_end(bool whole_command) {
    if (!whole_command) return note("operf: the command was still running, and has been ended");
    if (const int signal = command_->fatal_signal()) {
      note(fmt::format("profiled app was ended by signal {} ({})", signal, ::strsignal(signal)));
    } else if (const int status = command_->wait()) {
      note(fmt::format("profiled app exited with the following status: {}", status));
    }
  }

  void announce_end(const CollectorStatistics& statistics, bool whole_command,
                    const std::string& log) {
    if (command_) announce_command_end(whole_command);
    for (const std::string& notice : statistics.notices) note("note: " + notice);
    if (lost_many(statistics)) {
      note(fmt::format("WARNING: Lost samples detected! See {} for details.", log));
      for (const Loss& loss : statistics.losses) {
        const LossText text = describe(loss.cause);
        note(fmt::format("  {} {}: {}", loss.count, text.what, text.remedy));
      }
    }
    note("");
    note("Profiling done.");
    if (statistics.samples > 0) note("See the profile with: " + request_.next_step);
    const bool was_target = whole_command && target().kind == Target::Kind::kCommand;
    const RunFacts facts{request_.plan.sampling, statistics,
                         was_target ? std::optional(cpu_times(command_->usage())) : std::nullopt,
                         may_profile_kernel()};
    for (const std::string& line : closing_lines(facts)) note(line);
  }

  const RunRequest& request_;
  UniqueFd process_;
  std::optional<HeldCommand> command_;
  std::optional<SignalQueue> signals_;
  bool interrupted_ = false;
};

}  // namespace

int record_profile(const RunRequest& request) { return RecordingRun(request).run(); }

}  // namespace oprof
