#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "control/operf/engine_run.h"
#include "control/operf/heap_option.h"
#include "control/operf/recording_run.h"
#include "daemon/images/registry.h"
#include "daemon/settings/setting_options.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/readers.h"
#include "libop/base/text.h"
#include "libop/session/directory.h"

namespace oprof {
namespace {

const ProgramHelp kHelp = {
    .name = "operf",
    .operands = "[--system-wide | --pid=PID] [COMMAND [ARGUMENT...]]",
    .summary =
        "Profiles a command, a running process or the whole machine, into ./oprofile_data.\n"
        "With no event named, it samples cycles or the timer at 997 Hz, with stacks.",
    .examples =
        "operf ./app input.txt           then: opreport -l\n"
        "operf -g -e page-faults ./app   who causes page faults\n"
        "sudo operf --wall make -j8      then: opreport --wall\n"
        "operf --heap ./app              then: opreport --tree event:HEAP_LIVE\n"
        "operf --simulate ./app          cache misses, without counters\n"
        "sudo operf --system-wide --duration=10s\n"
        "operf --pid=1234 sleep 30",
    .help_letter = 'h'};

pid_t parse_pid(const std::string& value) {
  const std::optional<std::uint64_t> pid = parse_unsigned(value, 10);
  if (!pid || *pid == 0 || *pid > std::numeric_limits<pid_t>::max()) {
    throw Error("--pid: \"" + value + "\" is not a process id",
                "give one number, as `pgrep -n` does");
  }
  return static_cast<pid_t>(*pid);
}

Nanoseconds parse_run_time(const std::string& value) {
  const std::optional<Nanoseconds> duration = parse_duration(value);
  if (!duration || *duration <= 0) {
    throw Error("--duration: \"" + value + "\" is not a length of time", "write it as 10s or 2m");
  }
  return *duration;
}

unsigned parse_runs(const std::string& value) {
  constexpr unsigned kMostRuns = 500;  // Each holds a process and a descriptor from the start.
  const std::optional<std::uint64_t> runs = parse_unsigned(value, 10);
  if (!runs || *runs == 0 || *runs > kMostRuns) {
    throw Error("--repeat: \"" + value + "\" is not a number of runs",
                fmt::format("give one from 1 to {}", kMostRuns));
  }
  return static_cast<unsigned>(*runs);
}

void add_target_options(CommandLine& line, RunRequest& request) {
  line.heading("What to profile");
  line.flag("system-wide", 's', "every CPU, until Ctrl-C or the end of COMMAND",
            request.system_wide);
  line.option("pid", 'p', "PID", "a running process, until it or COMMAND ends, or Ctrl-C",
              [&](const std::string& value) {
                if (request.pid)
                  throw Error("--pid is given twice", "use --system-wide for several");
                request.pid = parse_pid(value);
              });
  line.option("duration", 0, "TIME", "stop after that long, and end COMMAND",
              [&](const std::string& value) { request.duration = parse_run_time(value); });
  line.option("repeat", 0, "N", "run COMMAND N times, so that comparisons know its spread",
              [&](const std::string& value) { request.runs = parse_runs(value); });
}

void add_settings(SettingOptions& settings) {
  settings.add_events("events", 'e');
  settings.add_events("event", 0, false);
  settings.add_flag("callgraph", 'g', "record stacks, also with named events",
                    [](Settings& s) { s.callgraph = s.callgraph.value_or(kDeepestStack); });
  settings.add_stack_depth("stack-depth", 0);
  settings.add_flag("separate-thread", 't', "have reports show each thread apart",
                    [](Settings& s) { s.separation.thread = true; });
  settings.add_flag("separate-cpu", 'c', "have reports show each CPU apart",
                    [](Settings& s) { s.separation.cpu = true; });
  settings.add_vmlinux('k');
  settings.add_sampling_options();
  settings.add_trace_limit();
}

// With stacks, and before whatever else is sampled.
void add_events(Settings& settings, const std::vector<std::string>& names) {
  auto next = settings.events.begin();
  for (const std::string& name : names) {
    const bool named = std::any_of(settings.events.begin(), settings.events.end(), [&](auto& spec) {
      return equals_ignoring_case(split(spec, ':')[0], name);
    });
    if (!named) next = settings.events.insert(next, name) + 1;
  }
  settings.callgraph = settings.callgraph.value_or(kDeepestStack);
}

void check_target(const RunRequest& request) {
  if (request.system_wide && request.pid) {
    throw Error("--system-wide and --pid exclude each other", "choose one of them");
  }
  if (request.runs > 1 && (request.system_wide || request.pid)) {
    throw Error("--repeat is for profiling a command", "leave out --system-wide and --pid");
  }
  if (!request.system_wide && !request.pid && request.command.empty()) {
    throw Error("nothing to profile", "give a command, --pid or --system-wide; see operf --help");
  }
}

std::string report_command(const DirectoryChoice& choice, std::string_view view) {
  // What root records, the user behind sudo may not read.
  std::string command = sudo_caller() ? "sudo " : "";
  command += fmt::format("opreport {}", view);
  if (choice.session_dir.empty()) return command + (choice.history ? " --history" : "");
  const char* quote = choice.session_dir.find(' ') != std::string::npos ? "'" : "";
  return fmt::format("{0} --session-dir={1}{2}{1}", command, quote, choice.session_dir);
}

int run_operf(int argc, char** argv) {
  CommandLine line(kHelp);
  line.stop_at_first_operand();
  RunRequest request;
  SettingOptions settings(line);
  DirectoryChoice choice;
  bool wall = false;
  bool io = false;
  add_target_options(line, request);
  line.heading("What to record");
  line.flag("wall", 0, "account for all the time: running, runnable and blocked", wall);
  line.flag("io", 0, "count the calls, bytes and errors of each file and socket", io);
  HeapOption heap(line);
  settings.add_flag("trace", 0, "keep each event, in order and with its duration",
                    [](Settings& s) { s.trace.on = true; });
  add_settings(settings);
  EngineOptions engine(line);
  line.heading("Where it goes");
  line.option("session-dir", 'd', "DIR", "instead of ./oprofile_data", choice.session_dir);
  line.flag("history", 0, "", choice.history);
  line.flag("append", 'a', "add to the current profile, which else becomes session:previous",
            request.append);
  line.flag("lazy-conversion", 'l', "", [] {
    note("note: --lazy-conversion has no effect: copies of stacks are never written to disk");
  });
  settings.add_verbose(request.verbose);

  const auto operands = line.parse(argc, argv);
  if (!operands) return 0;
  request.command = *operands;
  check_target(request);
  request.directory = choose_directory(choice, DirectoryUser::kOperf).path;
  request.append |= is_history_directory(request.directory);  // Two runs would else erase it.
  request.next_step = report_command(choice, wall ? "--wall" : io ? "--io" : "-l");

  Settings chosen = settings.applied_to(
      {.separation = {.library = true, .kernel = true}, .max_size = std::nullopt});
  if (io) add_events(chosen, {"TIMER", "IO_TIME", "IO_READ", "IO_WRITTEN"});
  if (wall) add_events(chosen, {"TIMER", "OFF_CPU"});
  if (heap.is_chosen()) {
    add_events(chosen, {});
    heap.apply_to(request);
    request.next_step = report_command(choice, "--tree event:HEAP_LIVE");
  }
  if (chosen.trace) request.next_step = report_command(choice, "--events");
  if (!chosen.trace && chosen.trace.limit != kDefaultTraceLimit) {
    throw Error("--trace-limit belongs to --trace", "add --trace");
  }
  if (engine.is_chosen()) {
    request.next_step = report_command(choice, engine.view());
    return engine.run(request, chosen,
                      !chosen.events.empty() || heap.is_chosen() || chosen.trace.on);
  }
  request.plan = plan_sampling(std::move(chosen));
  print_remarks(request.plan);
  return record_profile(request);
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  oprof::run_image_helper_if_asked(argc, argv);
  return oprof::run_program("operf", [&] { return oprof::run_operf(argc, argv); });
}
