// opreport --wall: each thread's time as running, waiting for a CPU, and blocked.
#include <fmt/format.h>

#include <array>
#include <set>

#include "libop/base/text.h"
#include "libop/present/phrases.h"
#include "report/analysis/load.h"
#include "report/analysis/places.h"
#include "report/analysis/threads.h"
#include "report/analysis/waits.h"
#include "report/opreport/comparison.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

constexpr std::array<std::string_view, kThreadStates> kStateKeys = {"running", "runnable",
                                                                    "blocked"};
constexpr std::array<std::string_view, kThreadStates> kStateTitles = {
    "running", "waiting for a CPU", "blocked"};

constexpr std::size_t kThreadsWithStacks = 12;
constexpr std::size_t kStacksPerState = 5;
constexpr double kLeastStackPercent = 0.5;

std::string wall_table(const std::vector<ThreadGroup>& rows, bool has_running, bool titles) {
  constexpr std::string_view kLayout = "{:>10} {:>10} {:>10} {:>10}  {}\n";
  std::string text;
  if (titles) text += fmt::format(kLayout, "wall (s)", "running", "runnable", "blocked", "thread");
  const auto add = [&](const ThreadGroup& row) {
    text += fmt::format(
        kLayout, in_seconds(row.time), has_running ? in_seconds(row.states[kRunning]) : "-",
        in_seconds(row.states[kRunnable]), in_seconds(row.states[kBlocked]), row.name);
  };
  ThreadGroup total{.name = "total"};
  for (const ThreadGroup& row : rows) {
    if (row.parked) continue;
    add(row);
    total.time += row.time;
    for (std::size_t state = 0; state < kThreadStates; ++state) {
      total.states[state] += row.states[state];
    }
  }
  const bool has_parked = rows.back().parked;
  if (rows.size() > (has_parked ? 2U : 1U)) add(total);
  if (has_parked) add(rows.back());
  return text;
}

// Threads of one name, as the children of a make, are one waker.
std::string describe_wakers(const std::map<std::string, Spent>& wakers) {
  struct Named {
    Nanoseconds time = 0;
    std::set<std::string> threads;
  };
  std::map<std::string, Named> by_name;
  for (const auto& [waker, spent] : wakers) {
    if (waker.empty()) continue;
    Named& named = by_name[waker.starts_with('[') ? waker : waker.substr(0, waker.rfind(':'))];
    named.time += spent.time;
    named.threads.insert(waker);
  }
  if (by_name.empty()) return "not woken yet";
  std::vector<std::string> names;
  for (const auto* entry : by_time(by_name)) {
    if (names.size() == 3) {
      names.emplace_back("...");
      break;
    }
    const std::set<std::string>& threads = entry->second.threads;
    names.push_back(printable(threads.size() == 1 ? *threads.begin() : entry->first));
  }
  return "woken by " + join(names, ", ");
}

std::string state_stacks(const Profile& profile, Places& places, const ThreadGroup& row,
                         std::size_t state, std::optional<double> threshold) {
  const auto stacks = sum_places(profile, row.parts[state],
                                 [&](const Count& count) { return places.brief(count); });
  std::string text =
      fmt::format("  {}: {} s, {:.1f}%\n", kStateTitles[state], in_seconds(row.states[state]),
                  percent_of_time(row.states[state], row.time));
  std::size_t shown = 0;
  for (const auto* entry : by_time(stacks)) {
    const double percent = percent_of_time(entry->second.time, row.time);
    const bool wanted = !threshold ? shown < kStacksPerState && percent >= kLeastStackPercent
                                   : percent >= *threshold;
    if (!wanted && shown != 0) break;
    ++shown;
    text += fmt::format("{:>10}  {}", in_seconds(entry->second.time), entry->first);
    text += state == kBlocked ? ", " + describe_wakers(entry->second.wakers) + "\n" : "\n";
  }
  return text;
}

std::string wall_stacks(const Profile& profile, Places& places,
                        const std::vector<ThreadGroup>& rows, std::optional<double> threshold) {
  std::string text;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const ThreadGroup& row = rows[i];
    if (!threshold && i >= kThreadsWithStacks && !row.parked) continue;
    text += fmt::format("\n{}: {} s\n", row.name, in_seconds(row.time));
    for (std::size_t state = 0; state < kThreadStates; ++state) {
      if (row.states[state] >= (!threshold ? kMillisecond / 2 : 1)) {
        text += state_stacks(profile, places, row, state, threshold);
      }
    }
  }
  return text;
}

void write_thread_records(const Profile& profile, const Places& places, const ThreadGroup& group,
                          RecordWriter& writer) {
  ReportRecord thread;
  if (group.task != nullptr) {
    thread.number("pid", group.task->pid).number("tid", group.task->tid).add("comm", group.name);
  } else {
    thread.add("pid").add("tid").add("comm");
  }
  for (std::size_t state = 0; state < kThreadStates; ++state) {
    const auto stacks = sum_places(profile, group.parts[state], [&](const Count& count) {
      return places.whole(count.leaf, count.callers);
    });
    const bool parked = group.parked && state == kBlocked;
    for (const auto* stack : by_time(stacks)) {
      for (const auto* waker : by_time(stack->second.wakers)) {
        writer.write(ReportRecord(thread)
                         .add("state", std::string(parked ? kParkedState : kStateKeys[state]))
                         .add("stack", stack->first)
                         .text("waker", waker->first)
                         .number("samples", waker->second.samples)
                         .add("weight", waker->second.time)
                         .add("unit", "nanoseconds"));
      }
    }
  }
}

void write_wall(const Report& report, ReportOutput& out) {
  const Profile& profile = report.profile;
  const ReportOptions& options = report.options;
  require_counts_of(profile, EventKind::kOffCpu, "--wall", "OFF_CPU", "operf --wall");
  const std::optional<std::vector<Count>> with_stacks = timer_counts(profile);
  std::vector<ThreadGroup> threads =
      sum_threads(profile, with_stacks ? *with_stacks : profile.cpu_time);
  if (options.top) {
    std::ranges::stable_partition(threads,
                                  [](const ThreadGroup& thread) { return !thread.parked; });
    threads.resize(std::min(threads.size(), *options.top));
  }
  const std::vector<ThreadGroup> rows =
      fold_threads(profile, threads, options.top && !options.threshold ? 0 : options.threshold);
  Places places(report.functions);
  if (options.writes_records()) {
    RecordWriter writer(report, out, "wall");
    for (const ThreadGroup& thread : threads) {
      if (!thread.parked) write_thread_records(profile, places, thread, writer);
    }
    if (rows.back().parked) write_thread_records(profile, places, rows.back(), writer);
    return writer.finish();
  }
  report.write_header(out);
  const bool timed = !profile.timed_coverage.empty();
  if (!timed && options.header)
    out.line("Running time is missing: it needs TIMER, which operf --wall records too.");
  out.write(wall_table(rows, timed, options.header));
  out.write(wall_stacks(profile, places, rows, options.threshold));
}

void add_wall_detail(Detail& detail, const ReportOptions&, TimeRange) {
  detail.stacks = detail.threads = detail.processes = detail.cpu_time = true;
}

}  // namespace

const View kWallView = {.name = "wall",
                        .help = "each thread's time running, runnable and blocked",
                        .write = write_wall,
                        .compare = write_wall_changes,
                        .add_detail = add_wall_detail,
                        .event = EventKind::kOffCpu,
                        .shows_parked = true};

}  // namespace oprof
