// opreport --wall: each thread's time as running, waiting for a CPU, and blocked.
#include <fmt/format.h>

#include <array>
#include <set>

#include "libop/base/text.h"
#include "report/analysis/load.h"
#include "report/waits/common.h"
#include "report/waits/places.h"
#include "report/waits/threads.h"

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

struct WaitingPlace {
  Nanoseconds time = 0;
  std::map<std::string, Spent> wakers;
};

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
                         std::size_t state, double threshold) {
  std::map<std::string_view, WaitingPlace> stacks;
  for (const ThreadPart& part : row.parts[state]) {
    WaitingPlace& place = stacks[places.brief(*part.count)];
    place.time += part.spent.time;
    place.wakers[std::string(label_value(profile.labels[part.count->label], kWakerKey))] +=
        part.spent;
  }
  std::string text =
      fmt::format("  {}: {} s, {:.1f}%\n", kStateTitles[state], in_seconds(row.states[state]),
                  percent_of_time(row.states[state], row.time));
  std::size_t shown = 0;
  for (const auto* entry : by_time(stacks)) {
    const double percent = percent_of_time(entry->second.time, row.time);
    const bool wanted = threshold < 0 ? shown < kStacksPerState && percent >= kLeastStackPercent
                                      : percent >= threshold;
    if (!wanted && shown != 0) break;
    ++shown;
    text += fmt::format("{:>10}  {}", in_seconds(entry->second.time), entry->first);
    text += state == kBlocked ? ", " + describe_wakers(entry->second.wakers) + "\n" : "\n";
  }
  return text;
}

std::string wall_stacks(const Profile& profile, Places& places,
                        const std::vector<ThreadGroup>& rows, double threshold) {
  std::string text;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const ThreadGroup& row = rows[i];
    if (threshold < 0 && i >= kThreadsWithStacks && !row.parked) continue;
    text += fmt::format("\n{}: {} s\n", row.name, in_seconds(row.time));
    for (std::size_t state = 0; state < kThreadStates; ++state) {
      if (row.states[state] >= (threshold < 0 ? kMillisecond / 2 : 1)) {
        text += state_stacks(profile, places, row, state, threshold);
      }
    }
  }
  return text;
}

void add_group_rows(const Profile& profile, const Places& places, const ThreadGroup& group,
                    WaitReport& report) {
  std::vector<WaitValue> identity(3);
  if (group.task != nullptr) {
    identity = {std::int64_t{group.task->pid}, std::int64_t{group.task->tid}, group.name};
  }
  for (std::size_t state = 0; state < kThreadStates; ++state) {
    std::map<std::pair<std::string, std::string>, Spent> stacks;
    for (const ThreadPart& part : group.parts[state]) {
      const std::string waker(label_value(profile.labels[part.count->label], kWakerKey));
      stacks[{places.whole(part.count->leaf, part.count->callers), waker}] += part.spent;
    }
    const bool parked = group.parked && state == kBlocked;
    for (const auto* entry : by_time(stacks)) {
      std::vector<WaitValue>& row = report.rows.emplace_back(identity);
      row.insert(row.end(), {std::string(parked ? kParkedState : kStateKeys[state]),
                             entry->first.first, text_or_null(entry->first.second),
                             static_cast<std::int64_t>(entry->second.samples), entry->second.time,
                             "nanoseconds"});
    }
  }
}

}  // namespace

WaitReport wall_report(const Profile& profile, const WaitOptions& options) {
  require_counts_of(profile, EventKind::kOffCpu, "--wall", "OFF_CPU", "operf --wall");
  const bool timed = !profile.timed_coverage.empty();
  const std::optional<std::vector<Count>> with_stacks = timer_counts(profile);
  const std::vector<ThreadGroup> threads =
      sum_threads(profile, with_stacks ? *with_stacks : profile.cpu_time);
  const std::vector<ThreadGroup> rows = fold_threads(profile, threads, options.threshold);
  Places places(profile, options.demangling);

  WaitReport report{
      .fields = {"pid", "tid", "comm", "state", "stack", "waker", "samples", "weight", "unit"}};
  if (!timed && options.titles) {
    report.text = "Running time is missing: it needs TIMER, which operf --wall records too.\n";
  }
  report.text += wall_table(rows, timed, options.titles);
  report.text += wall_stacks(profile, places, rows, options.threshold);
  if (!options.rows) return report;
  for (const ThreadGroup& thread : threads) {
    if (!thread.parked) add_group_rows(profile, places, thread, report);
  }
  if (rows.back().parked) add_group_rows(profile, places, rows.back(), report);
  return report;
}

}  // namespace oprof
