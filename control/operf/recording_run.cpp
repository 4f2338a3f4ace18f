#include "control/operf/recording_run.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>

#include "control/command/held_command.h"
#include "control/operf/closing.h"
#include "control/operf/run_directory.h"
#include "daemon/collector/collector.h"
#include "daemon/service/closing_counters.h"
#include "daemon/service/confinement.h"
#include "daemon/tasks/procfs.h"
#include "events/open.h"
#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/signal_queue.h"
#include "libop/base/text.h"
#include "libop/ipc/process_status.h"
#include "libop/present/header.h"
#include "libop/present/phrases.h"
#include "libop/present/trace_gaps.h"
#include "libop/upkeep/access.h"
#include "libop/upkeep/log_file.h"

namespace oprof {
namespace {

// How long a command gets to end by itself, once we have asked it to.
constexpr Nanoseconds kGraceToEnd = 5 * kSecond;
constexpr const char* kNothingRecorded =
    "nothing was recorded, and the earlier profiles stay as they were";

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

bool ignores_signal(pid_t pid, int signal) {
  const std::string ignored = process_status_field(std::to_string(pid), "SigIgn");
  return (parse_unsigned(ignored, 16).value_or(0) >> (signal - 1) & 1) != 0;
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
    // All are forked now, so that none inherits the limits and flags that recording sets.
    while (!request_.command.empty() && commands_.size() < request_.runs) {
      commands_.emplace_back(request_.command, request_.environment);
    }
    forbid_core_dumps();
    survive_failed_writes();
    signals_.emplace(signals_to_catch());

    // Command lines and private binaries are not for the group, unless it may see everybody's.
    const bool privileged = request_.system_wide || ::geteuid() == 0;
    const std::optional<gid_t> readers = privileged ? access_group() : std::nullopt;
    RunDirectory directory(request_.directory, request_.append, readers);
    LogFile log(directory.paths().operf_log(), readers, request_.verbose);
    int status = 0;
    do {
      const int status_of_run = record_once(directory, log);
      if (status == 0) status = status_of_run;
    } while (runs_done_ < request_.runs && !is_interrupted() && !false_start_);
    if (runs_done_ < request_.runs) {
      note(fmt::format("operf: stopped after {} of {} runs", runs_done_, request_.runs));
      if (status == 0 && last_signal_ != 0) status = 128 + last_signal_;
    }
    announce_end(*facts_, /*discarded=*/!kept_, directory.paths().operf_log());
    return status;
  }

 private:
  int record_once(RunDirectory& directory, LogFile& log) {
    if (!commands_.empty()) command_ = &commands_[runs_done_];
    Collector collector(config(log, directory.add_recording()));
    collector.start();
    if (runs_done_++ == 0) announce_start();
    if (command_) command_->release();

    const Nanoseconds started = monotonic_now();
    wait_for_end();
    const bool whole_command = command_ && command_->poll();
    RunFacts facts = finish(collector, whole_command, monotonic_now() - started);
    if (!kept_) {
      false_start_ = directory.displaces_profile() && is_false_start(facts);
      kept_ = !directory.displaces_profile() || (directory.has_samples() && !false_start_);
      if (kept_) directory.keep();
    }
    if (command_ && !whole_command) end_command();
    log_closing_counters(log, facts.statistics);
    if (failure_) {
      throw Error(fmt::format("{}: {}", kept_ ? "the profile is incomplete" : kNothingRecorded,
                              failure_->what()),
                  failure_->fix());
    }
    if (request_.runs > 1) {
      note(fmt::format("Run {} of {} took {}.", runs_done_, request_.runs,
                       format_duration(facts.elapsed)));
    }
    if (command_) announce_command_end(whole_command);
    if (facts_) facts.add_earlier(*facts_);
    facts_ = std::move(facts);
    return exit_status(whole_command);
  }

  // Also by a signal that came between two runs.
  bool is_interrupted() {
    while (const std::optional<signalfd_siginfo> signal = signals_->next()) {
      if (signal->ssi_signo != SIGCHLD) last_signal_ = static_cast<int>(signal->ssi_signo);
    }
    return last_signal_ != 0 || passed_on_ != 0;
  }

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

  [[nodiscard]] CollectorConfig config(LogFile& log, const std::string& recording_id) const {
    return {.settings = request_.plan.sampling,
            .target = target(),
            .program = request_.pid || request_.command.empty() ? "" : request_.command[0],
            .heap = request_.heap,
            .session_directory = request_.directory,
            .recording = {.command = subject(), .id = recording_id},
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
        last_signal_ = static_cast<int>(signal->ssi_signo);
        if (!command_) return;
        // The terminal has told the command too, which may well take Ctrl-C and carry on.
        if (signal->ssi_code == SI_KERNEL && signal->ssi_signo != SIGHUP) continue;
        passed_on_ = last_signal_;
        command_ignores_it_ = ignores_signal(command_->pid(), passed_on_);
        signal_command(passed_on_);
        const Nanoseconds grace_ends = monotonic_now() + kGraceToEnd;
        deadline = std::min(deadline.value_or(grace_ends), grace_ends);
      }
    }
  }

  // With its descendants, as a terminal would signal a job.
  void signal_command(int signal) {
    if (command_->poll()) return;
    const std::vector<std::uint32_t> root(1, command_->pid());
    for (const pid_t pid : Procfs().processes({root})) ::kill(pid, signal);
  }

  RunFacts finish(Collector& collector, bool whole_command, Nanoseconds elapsed) {
    try {
      collector.finish();
    } catch (const Error& error) {
      failure_ = error;
    }
    RunFacts facts{.settings = request_.plan.sampling,
                   .statistics = collector.statistics(),
                   .saw_kernel = may_profile_kernel(),
                   .elapsed = elapsed};
    if (whole_command && target().kind == Target::Kind::kCommand) {
      facts.command = cpu_times(command_->usage());
      facts.exit_status = command_->wait();
    }
    return facts;
  }

  void end_command() {
    for (const int signal : {SIGTERM, SIGKILL}) {
      signal_command(signal);
      const Nanoseconds deadline = monotonic_now() + kGraceToEnd;
      while (!command_->poll() && keep_waiting(deadline, false)) {
        const std::optional<signalfd_siginfo> received = signals_->next();
        if (received && received->ssi_signo != SIGCHLD)
          passed_on_ = static_cast<int>(received->ssi_signo);
      }
    }
  }

  int exit_status(bool whole_command) {
    // Interrupting a command that only set the length is the usual way to stop early.
    const bool sets_length = target().kind != Target::Kind::kCommand;
    if (sets_length && last_signal_ == SIGINT) return 0;
    // Whoever sent a signal that the command did not act on must not be told that all went well.
    if (passed_on_ != 0 && (!whole_command || (command_ignores_it_ && command_->wait() == 0))) {
      return 128 + passed_on_;
    }
    return whole_command && !(sets_length && last_signal_ != 0) ? command_->wait() : 0;
  }

  void announce_command_end(bool whole_command) {
    if (!whole_command) return note("operf: the command was still running, and has been ended");
    if (const int signal = command_->fatal_signal()) {
      note(fmt::format("profiled app was ended by signal {} ({})", signal, ::strsignal(signal)));
    } else if (const int status = command_->wait()) {
      note(fmt::format("profiled app exited with the following status: {}", status));
    }
  }

  void announce_end(const RunFacts& facts, bool discarded, const std::string& log) const {
    const CollectorStatistics& statistics = facts.statistics;
    for (const std::string& notice : statistics.notices) note("note: " + notice);
    if (request_.heap.is_asked_for && statistics.heap_programs == 0) {
      note(
          "note: there is no heap profile, because no process of the target sent samples from "
          "libopheap.so");
    }
    if (lost_many(statistics)) {
      note(fmt::format("WARNING: Lost samples detected! See {} for details.", log));
      for (const Loss& loss : statistics.losses) {
        const LossText text = describe(loss.cause);
        note(fmt::format("  {} {}: {}", loss.count, text.what, text.remedy));
      }
    }
    for (const Loss& loss : statistics.trace_losses) warn(explain_dropped(loss));
    note("");
    note("Profiling done.");
    if (facts.settings.trace) note("Traced " + counted(statistics.traced, "event", "events") + ".");
    if (discarded) {
      note(fmt::format("operf: {}", kNothingRecorded));
      if (statistics.samples > 0 && facts.exit_status != 0) {
        return note(
            "The command failed at once. To profile that, use --append or another --session-dir.");
      }
    } else if (statistics.samples + statistics.traced > 0) {
      note("See the profile with: " + request_.next_step);
    }
    for (const std::string& line : closing_lines(facts)) note(line);
  }

  const RunRequest& request_;
  UniqueFd process_;
  std::deque<HeldCommand> commands_;
  HeldCommand* command_ = nullptr;  // The one whose turn it is.
  unsigned runs_done_ = 0;
  std::optional<RunFacts> facts_;  // Of all runs so far.
  bool kept_ = false;
  bool false_start_ = false;
  std::optional<SignalQueue> signals_;
  std::optional<Error> failure_;
  int last_signal_ = 0;
  int passed_on_ = 0;  // The last one that asked us, and not the command, to end.
  bool command_ignores_it_ = false;
};

}  // namespace

std::vector<int> signals_to_catch() {
  std::vector<int> signals = {SIGINT, SIGTERM, SIGQUIT, SIGCHLD};
  struct sigaction hangup {};
  ::sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) signals.push_back(SIGHUP);  // Not under nohup.
  return signals;
}

int record_profile(const RunRequest& request) { return RecordingRun(request).run(); }

}  // namespace oprof
