#include "control/operf/engine_run.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstdio>

#include "control/command/held_command.h"
#include "control/operf/engine.h"
#include "control/operf/run_directory.h"
#include "control/results/results.h"
#include "daemon/tasks/procfs.h"
#include "events/this_host.h"
#include "libop/base/child_status.h"
#include "libop/base/console.h"
#include "libop/base/exit_status.h"
#include "libop/base/files.h"
#include "libop/base/signal_queue.h"
#include "libop/base/temporary_directory.h"
#include "libop/base/text.h"
#include "libop/present/endings.h"
#include "libop/present/phrases.h"
#include "libop/upkeep/access.h"
#include "libop/upkeep/log_file.h"

namespace oprof {
namespace {

// An engine writes its results as the command ends, which takes a while, so SIGKILL comes late.
constexpr Nanoseconds kTimeToWriteResults = 10 * kSecond;
// Processes that outlive the command are waited for, until they have been idle for this long.
constexpr Nanoseconds kIdleTimeOfDaemon = 3 * kSecond;

// One run of the command under an engine, with all that it starts.
class EngineRun {
 public:
  EngineRun(const RunRequest& request, const Engine& engine, SignalQueue& signals)
      : request_(request),
        signals_(signals),
        watch_(watch_files()),
        helpers_(descendants()),
        launch_(engine.launch(request.command, files)),
        command_(launch_.words, launch_.environment) {}

  Process run(bool with_command_line) {
    Process process{.pid = static_cast<std::uint32_t>(command_.pid()),
                    .start = round_down(wall_now(), kMicrosecond),
                    .name = std::string(base_name(request_.command[0])),
                    .command_line = with_command_line ? join(request_.command, std::string(1, '\0'))
                                                      : request_.command[0],
                    .is_command = true};
    command_.release();
    std::optional<Nanoseconds> deadline;
    if (request_.duration) deadline = monotonic_now() + *request_.duration;
    while (!command_.poll()) {
      if (const int signal = sleep(deadline.value_or(monotonic_now() + kHour))) {
        passed_on = signal;
        signal_all(signal);
        deadline = std::min(deadline.value_or(INT64_MAX), monotonic_now() + kTimeToWriteResults);
      } else if (deadline && monotonic_now() >= *deadline) {
        signal_all(std::exchange(was_ended, true) ? SIGKILL : SIGTERM);
        deadline = monotonic_now() + kTimeToWriteResults;
      }
    }
    wait_for_the_rest();
    move_new_files();
    process.end = wall_now();
    process.wait_status = peek_wait_status(command_.pid()).value_or(-1);
    status = command_.wait();
    return process;
  }

  TemporaryDirectory scratch;
  const EngineFiles files = {scratch.path() + "/incoming", scratch.path() + "/kept"};
  int status = 0;
  int last_signal = 0;
  int passed_on = 0;
  bool was_ended = false;  // By us, as its time was up.
  std::size_t left_running = 0;

 private:
  [[nodiscard]] UniqueFd watch_files() const {
    make_directories(files.incoming);
    make_directories(files.kept);
    UniqueFd watch(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    if (!watch || ::inotify_add_watch(watch.get(), files.incoming.c_str(), IN_CREATE) < 0)
      throw os_error("cannot watch " + files.incoming, errno, "see the sysctls fs.inotify.*");
    return watch;
  }

  void move_new_files() {
    char events[4096];
    while (::read(watch_.get(), events, sizeof events) > 0) continue;
    for (const std::string& name : list_directory(files.incoming)) {
      std::rename(fmt::format("{}/{}", files.incoming, name).c_str(),
                  fmt::format("{}/{:09}.{}", files.kept, moved_++, name).c_str());
    }
  }

  static std::vector<pid_t> descendants() {
    return Procfs().processes({std::vector<std::uint32_t>(1, ::getpid())});
  }

  // The command's descendants. Orphans have become our children, and are reaped here.
  std::vector<pid_t> others() {
    std::vector<pid_t> all = descendants();
    std::erase_if(all, [&](pid_t pid) {
      return pid == command_.pid() || std::ranges::count(helpers_, pid) != 0 ||
             ::waitpid(pid, nullptr, WNOHANG) == pid;
    });
    return all;
  }

  void signal_all(int signal) {
    for (const pid_t pid : others()) ::kill(pid, signal);
    ::kill(command_.pid(), signal);
  }

  // Until something happens. Gives a signal that was meant for the command, and only reached us.
  int sleep(Nanoseconds deadline) {
    const Nanoseconds left = std::clamp<Nanoseconds>(deadline - monotonic_now(), 0, kHour);
    pollfd watched[] = {{signals_.fd(), POLLIN, 0}, {watch_.get(), POLLIN, 0}};
    ::poll(watched, 2, static_cast<int>(left / kMillisecond) + 1);
    move_new_files();
    const std::optional<signalfd_siginfo> signal = signals_.next();
    if (!signal) return 0;
    if (signal->ssi_signo == SIGCHLD) {
      if (!command_.poll()) others();
      return 0;
    }
    last_signal = static_cast<int>(signal->ssi_signo);
    return signal->ssi_code == SI_KERNEL && last_signal != SIGHUP ? 0 : last_signal;
  }

  void wait_for_the_rest() {
    const int earlier_signal = std::exchange(last_signal, 0);
    Nanoseconds deadline = monotonic_now() + kIdleTimeOfDaemon;
    Nanoseconds used_before = 0;
    bool has_told = false;
    for (std::vector<pid_t> rest; (left_running = (rest = others()).size()) != 0;) {
      if (last_signal != 0) return;
      if (monotonic_now() >= deadline) {
        Nanoseconds used = 0;
        for (const pid_t pid : rest) used += process_cpu_time(pid);
        const bool is_idle = std::abs(used - std::exchange(used_before, used)) < kTick;
        if (is_idle || was_ended || earlier_signal != 0) break;
        if (!std::exchange(has_told, true))
          note("operf: waiting for the processes that the command left busy; Ctrl-C gives up");
        deadline += kIdleTimeOfDaemon;
      }
      sleep(deadline);
    }
    if (last_signal == 0) last_signal = earlier_signal;
  }

  const RunRequest& request_;
  SignalQueue& signals_;
  const UniqueFd watch_;
  const std::vector<pid_t> helpers_;  // Ours, or left by an earlier run.
  const Engine::Launch launch_;
  HeldCommand command_;
  unsigned moved_ = 0;
};

int record_with(const Engine& engine, const RunRequest& request, const Settings& settings) {
  require_program(request.command[0]);
  SignalQueue signals(signals_to_catch());
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const std::optional<gid_t> readers = ::geteuid() == 0 ? access_group() : std::nullopt;
  RunDirectory directory(request.directory, request.append, readers);
  LogFile log(directory.paths().operf_log(), readers, request.verbose);
  int status = 0;
  for (unsigned done = 0; done < request.runs; ++done) {
    EngineRun run(request, engine, signals);
    Process process = run.run(settings.command_lines);
    const std::string failure = failure_of(process);
    if (!failure.empty()) note("profiled app " + failure);
    Results results({.written = process.end,
                     .owner = ::geteuid(),
                     .is_own_run = true,
                     .image_directory = directory.paths().images()});
    Engine::Verdict verdict;
    try {
      // What the loader and the shell give for a library or a program that they cannot run.
      if (done == 0 && directory.displaces_profile() && (run.status == 126 || run.status == 127) &&
          process.end - process.start < 2 * kSecond) {
        throw Error("the command failed at once", "to profile that, use another --session-dir");
      }
      verdict = engine.read(run.files, process, results, log);
    } catch (const Error& error) {
      throw ErrorWithStatus(std::max(run.status, 1),
                            fmt::format("nothing was recorded: {}", error.what()), error.fix());
    }
    if (run.left_running != 0) {
      results.notice(fmt::format("The command left {} running, whose work is not counted.",
                                 counted(run.left_running, "process", "processes")));
    }
    for (const std::string& notice : results.notices()) note("note: " + notice);
    results.set_time({process.start, process.end});
    results.add_process(std::move(process));
    results.store(
        directory.paths().current(),
        {.host = this_host(),
         .separation = settings.separation,
         .command = settings.command_lines ? join(request.command, " ") : request.command[0],
         .id = directory.add_recording()});
    if (done == 0) directory.keep();
    note(verdict.summary);
    if (status == 0 && !run.was_ended) status = run.status;
    if (status == 0 && run.passed_on != 0 && run.was_ended) status = 128 + run.passed_on;
    if (status == 0 && verdict.found_errors) status = kExitFoundErrors;
    if (run.last_signal != 0 && done + 1 < request.runs) {
      note(fmt::format("operf: stopped after {} of {} runs", done + 1, request.runs));
      return status != 0 ? status : 128 + run.last_signal;
    }
  }
  note("See the profile with: " + request.next_step);
  return status;
}

}  // namespace

EngineOptions::EngineOptions(CommandLine& line) {
  const auto choose = [this](const char* option) {
    return [this, option](const std::string& value) {
      if (is_chosen()) {
        throw Error(fmt::format("{} and {} each need a run of their own", option_, option),
                    "give one at a time; --append puts both in one profile");
      }
      option_ = option;
      value_ = value;
    };
  };
  line.heading("Exact counts, in place of samples");
  line.optional_value("simulate", 0, "CACHES",
                      "simulate caches and branches with Valgrind, as with L1D:16K,LL:512K",
                      choose("--simulate"));
  line.flag("coverage", 0, "count how often each line runs, in a program built with --coverage",
            [choose] { choose("--coverage")(""); });
  line.option("check", 0, "KIND", "find errors with Valgrind: memory, threads or drd",
              choose("--check"));
}

const char* EngineOptions::view() const {
  return option_ == "--check" ? "--errors" : option_ == "--coverage" ? "--coverage" : "-l";
}

int EngineOptions::run(const RunRequest& request, const Settings& settings, bool sampling) const {
  if (request.system_wide || request.pid) {
    throw Error(option_ + " has to start the command itself", "leave out --system-wide and --pid");
  }
  if (sampling) {
    throw Error(option_ + " takes the place of sampling, and of the options that choose events",
                "record those in a run of their own; --append puts both in one profile");
  }
  const std::unique_ptr<Engine> engine =
      option_ == "--simulate"
          ? make_simulator(value_, settings.callgraph, settings.separation.thread)
      : option_ == "--check" ? make_checker(value_, settings.callgraph)
                             : make_gcov();
  return record_with(*engine, request, settings);
}

}  // namespace oprof
