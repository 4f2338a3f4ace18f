#include "control/ocount/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "events/cpus.h"
#include "events/resolve.h"
#include "libop/base/command_line.h"
#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr Nanoseconds kIntervalStep = 100 * kMillisecond;

int positive_number(std::string_view text, std::string_view what) {
  const auto number = parse_unsigned(text, 10);
  if (!number || *number == 0 || *number > std::numeric_limits<int>::max()) {
    throw Error(fmt::format("'{}' is not {}", text, what), "give a whole number above 0");
  }
  return static_cast<int>(*number);
}

std::vector<int> parse_task_ids(const std::string& list) {
  std::vector<int> ids;
  for (const std::string_view item : split(list, ',')) {
    ids.push_back(positive_number(trim(item), "a process or thread id"));
  }
  return ids;
}

std::vector<int> parse_online_cpus(const std::string& list) {
  const auto cpus = parse_cpu_list(list);
  if (!cpus) throw Error(fmt::format("'{}' is not a list of CPUs", list), "write it as 0,2-5");
  const std::vector<int> online = online_cpus();
  for (const int cpu : *cpus) {
    if (std::binary_search(online.begin(), online.end(), cpu)) continue;
    throw Error(fmt::format("CPU {} is not online", cpu), "choose from " + format_cpu_list(online));
  }
  return *cpus;
}

void set_scope(CountRequest& request, CountScope scope, const std::vector<int>& ids) {
  if (request.scope != CountScope::kCommand && request.scope != scope) {
    throw Error("more than one target was given",
                "choose one of --system-wide, --cpu-list, --process-list and --thread-list");
  }
  request.scope = scope;
  request.ids.insert(request.ids.end(), ids.begin(), ids.end());
  std::sort(request.ids.begin(), request.ids.end());
  request.ids.erase(std::unique(request.ids.begin(), request.ids.end()), request.ids.end());
}

void set_interval(CountRequest& request, const std::string& value) {
  const std::size_t colon = value.find(':');
  const Nanoseconds asked =
      positive_number(value.substr(0, colon), "an interval in milliseconds") * kMillisecond;
  request.interval = std::max(kIntervalStep, round_down(asked + kIntervalStep / 2, kIntervalStep));
  if (colon != std::string::npos) {
    request.intervals = positive_number(value.substr(colon + 1), "a number of intervals");
  }
}

void set_format(CountRequest& request, CountFormat format) {
  if (request.format != CountFormat::kTable && request.format != format) {
    throw Error("--brief-format and --json cannot be combined", "choose one");
  }
  request.format = format;
}

void add_targets(CommandLine& line, CountRequest& request) {
  line.heading("What to count (a command, unless one of these is given)");
  line.flag("system-wide", 's', "every CPU",
            [&] { set_scope(request, CountScope::kSystem, online_cpus()); });
  line.option("cpu-list", 'C', "CPUS", "these CPUs, as in 0,2-5", [&](const std::string& list) {
    set_scope(request, CountScope::kCpus, parse_online_cpus(list));
  });
  line.option("process-list", 'p', "PIDS", "these processes, and what they start",
              [&](const std::string& list) {
                set_scope(request, CountScope::kProcesses, parse_task_ids(list));
              });
  line.option("thread-list", 'r', "TIDS", "these threads", [&](const std::string& list) {
    set_scope(request, CountScope::kThreads, parse_task_ids(list));
  });
}

void add_counting(CommandLine& line, CountRequest& request) {
  line.heading("Counting");
  line.option("events", 'e', "EVENTS", "a list of NAME[:UNITMASK[:KERNEL[:USER]]]; see ophelp",
              [&](const std::string& list) {
                const std::vector<std::string> specs = split_event_list(list);
                if (specs.empty()) throw Error("--events names no event", "ophelp lists them");
                request.events.insert(request.events.end(), specs.begin(), specs.end());
              });
  line.option("time-interval", 'i', "MS[:TIMES]", "print the counts of every MS milliseconds",
              [&](const std::string& value) { set_interval(request, value); });
  line.option("duration", 0, "TIME", "stop counting after this long, as in 10s",
              [&](const std::string& value) {
                request.duration = parse_duration(value).value_or(0);
                if (request.duration > 0) return;
                throw Error(fmt::format("'{}' is not a duration", value), "write it as 10s or 2m");
              });
  line.option(
      "repeat", 0, "N", "run the command N times; print the mean and its error",
      [&](const std::string& value) { request.runs = positive_number(value, "a number of runs"); });
}

void check_request(const CountRequest& request, bool by_cpu, bool by_thread) {
  if (request.scope == CountScope::kCommand && request.command.empty()) {
    throw Error("there is nothing to count",
                "give a command, or --system-wide, --cpu-list, --process-list or --thread-list");
  }
  if (by_cpu && !request.counts_cpus()) {
    throw Error("--separate-cpu needs CPUs to count", "add --system-wide or --cpu-list");
  }
  if (by_thread && (request.counts_cpus() || request.scope == CountScope::kCommand)) {
    throw Error("--separate-thread needs threads to count", "use --process-list or --thread-list");
  }
  if (request.runs > 1 && request.command.empty()) {
    throw Error("--repeat needs a command to run", "add one, such as: sleep 1");
  }
  if (request.runs > 1 && request.interval > 0) {
    throw Error("--repeat and --time-interval cannot be combined", "choose one");
  }
}

}  // namespace

std::optional<CountRequest> parse_count_request(int argc, const char* const* argv) {
  CommandLine line({.name = "ocount",
                    .operands = "[COMMAND [ARGUMENT...]]",
                    .summary = "Count events in a command, in running processes, or on CPUs.",
                    .examples = "ocount -e cycles,instructions,page-faults ./app\n"
                                "ocount --repeat=10 -e TIMER,uprobe:libc:malloc ./app\n"
                                "ocount -s -c -i 1000 -e block:block_rq_issue\n"
                                "ocount --json -p 1234 -e context-switches --duration=5s",
                    .help_letter = 'h'});
  CountRequest request;
  bool by_cpu = false;
  bool by_thread = false;
  add_targets(line, request);
  add_counting(line, request);
  line.heading("Output");
  line.flag("separate-cpu", 'c', "a row for each CPU", by_cpu);
  line.flag("separate-thread", 't', "a row for each thread", by_thread);
  line.flag("brief-format", 'b', "comma-separated values",
            [&] { set_format(request, CountFormat::kBrief); });
  line.flag("json", 0, "a line of JSON", [&] { set_format(request, CountFormat::kJson); });
  line.option("output-file", 'f', "FILE", "write there, not to stdout", request.output_file);
  line.flag("verbose", 'V', "say what the kernel is asked to count", request.verbose);
  line.stop_at_first_operand();

  const auto operands = line.parse(argc, argv);
  if (!operands) return std::nullopt;
  request.command = *operands;
  request.separate = by_cpu || by_thread;
  check_request(request, by_cpu, by_thread);
  return request;
}

}  // namespace oprof
