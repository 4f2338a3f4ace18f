// opreport --wall: each thread's time as running, waiting for a CPU, and blocked.
#include <fmt/core.h>

#include <array>
#include <set>
#include <tuple>

#include "libop/base/text.h"
#include "report/waits/common.h"
#include "report/waits/places.h"
#include "report/waits/process_tree.h"

namespace oprof {
namespace {

enum ThreadState : std::size_t { kRunning, kRunnable, kBlocked, kThreadStates };
constexpr std::array<std::string_view, kThreadStates> kStateKeys = {"running", "runnable",
                                                                    "blocked"};
constexpr std::array<std::string_view, kThreadStates> kStateTitles = {
    "running", "waiting for a CPU", "blocked"};

constexpr std::size_t kThreadsApart = 20;
constexpr std::size_t kNamesApart = 10;
constexpr std::size_t kThreadsWithStacks = 12;
constexpr std::size_t kStacksPerState = 5;
constexpr double kLeastStackPercent = 0.5;

struct Part {
  const Count* count;
  Spent spent;
};

// One thread, or several that share a row.
struct ThreadGroup {
  const Task* task = nullptr;
  std::string name;
  std::size_t threads = 1;
  Nanoseconds time = 0;
  std::array<Nanoseconds, kThreadStates> states{};
  std::array<std::vector<Part>, kThreadStates> parts;
  bool parked = true;

  void absorb(const ThreadGroup& other) {
    threads += other.threads;
    time += other.time;
    for (std::size_t state = 0; state < kThreadStates; ++state) {
      states[state] += other.states[state];
      parts[state].insert(parts[state].end(), other.parts[state].begin(), other.parts[state].end());
    }
  }
};

// Longest first, and among those of much the same length, the most active. In a profile of a whole
// machine, a long life says only that a thread was there.
void rank_threads(const Profile& profile, std::vector<ThreadGroup>& threads) {
  const Nanoseconds step = std::max<Nanoseconds>(profile.range().length() / 20, 1);
  const auto rank = [&](const ThreadGroup& thread) {
    return std::tuple(profile.system_wide ? 0 : (thread.time + step / 2) / step,
                      thread.states[kRunning] + thread.states[kRunnable], thread.time);
  };
  std::stable_sort(threads.begin(), threads.end(),
                   [&](const auto& a, const auto& b) { return rank(a) > rank(b); });
}

// A thread that changed its name goes by that of its last exec, else by the one it had longest.
std::vector<ThreadGroup> sum_threads(const Profile& profile, const CpuClock& clock) {
  using Identity = std::tuple<HostId, std::uint32_t, WallTime, std::uint32_t>;
  std::map<Identity, ThreadGroup> threads;
  const ProcessTree tree(profile);
  std::vector<Nanoseconds> task_times(profile.tasks.size());
  const auto claim = [&](std::size_t id) {
    const Task& task = profile.tasks[id];
    const std::optional<std::size_t> node = tree.node_of_task[id];
    return std::pair(task.tid == task.pid && node &&
                         tree.nodes[*node].process->name == profile.strings[task.comm],
                     task_times[id]);
  };
  for (const Count& count : profile.counts) {
    const bool off_cpu = profile.events[count.event].kind == EventKind::kOffCpu;
    const Spent spent = off_cpu ? Spent::of(count) : Spent{count.samples, clock.time_of(count)};
    if (!off_cpu && spent.time == 0) continue;
    const std::string& subject = profile.strings[profile.labels[count.label].subject];
    const ThreadState state = !off_cpu                      ? kRunning
                              : subject == kRunnableSubject ? kRunnable
                                                            : kBlocked;
    const Task& task = profile.tasks[count.task];
    ThreadGroup& thread = threads[{task.host, task.pid, task.process_start, task.tid}];
    thread.time += spent.time;
    thread.states[state] += spent.time;
    thread.parts[state].push_back({&count, spent});
    thread.parked = thread.parked && subject == kParkedSubject;
    task_times[count.task] += spent.time;
    if (thread.task == nullptr || claim(count.task) > claim(thread.task - profile.tasks.data())) {
      thread.task = &task;
    }
  }
  std::vector<ThreadGroup> sorted;
  sorted.reserve(threads.size());
  for (auto& [identity, thread] : threads) {
    thread.name = profile.strings[thread.task->comm];
    sorted.push_back(std::move(thread));
  }
  rank_threads(profile, sorted);
  return sorted;
}

std::string thread_title(const ThreadGroup& thread) {
  const Task& task = *thread.task;
  if (task.pid == task.tid) return fmt::format("{} (pid {})", printable(thread.name), task.pid);
  return fmt::format("{} (pid {}, tid {})", printable(thread.name), task.pid, task.tid);
}

// The rows of the text: the longest threads, the rest by name, and the parked ones last.
std::vector<ThreadGroup> fold_threads(const Profile& profile,
                                      const std::vector<ThreadGroup>& threads, double threshold) {
  Nanoseconds total = 0;
  for (const ThreadGroup& thread : threads) total += thread.parked ? 0 : thread.time;
  std::vector<ThreadGroup> rows;
  std::map<std::string, ThreadGroup> by_name;
  ThreadGroup parked{.threads = 0};
  for (const ThreadGroup& thread : threads) {
    if (thread.parked) {
      parked.absorb(thread);
    } else if (threshold < 0 ? rows.size() < kThreadsApart
                             : percent_of_time(thread.time, total) >= threshold) {
      rows.push_back(thread);
      rows.back().name = thread_title(thread);
    } else {
      const auto [group, is_first] = by_name.try_emplace(thread.name, thread);
      if (!is_first) group->second.absorb(thread);
    }
  }
  std::vector<ThreadGroup> groups;
  groups.reserve(by_name.size());
  for (auto& [name, group] : by_name) {
    group.name = group.threads == 1
                     ? thread_title(group)
                     : fmt::format("{} ({} threads)", printable(name), group.threads);
    groups.push_back(std::move(group));
  }
  rank_threads(profile, groups);
  ThreadGroup others{.threads = 0};
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (i < kNamesApart) {
      rows.push_back(std::move(groups[i]));
    } else {
      others.absorb(groups[i]);
    }
  }
  others.name = counted(others.threads, "other thread", "other threads");
  if (others.threads != 0) rows.push_back(others);
  for (ThreadGroup& row : rows) row.parked = false;
  parked.name = counted(parked.threads, "thread", "threads") + " parked the whole time";
  if (parked.threads != 0) rows.push_back(parked);
  return rows;
}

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
  for (const Part& part : row.parts[state]) {
    WaitingPlace& place = stacks[places.brief(*part.count)];
    place.time += part.spent.time;
    place.wakers[profile.strings[profile.labels[part.count->label].peer]] += part.spent;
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

void add_wall_rows(const Profile& profile, const Places& places,
                   const std::vector<ThreadGroup>& threads, WaitReport& report) {
  Nanoseconds parked = 0;
  for (const ThreadGroup& thread : threads) {
    parked += thread.parked ? thread.time : 0;
    for (std::size_t state = 0; state < kThreadStates && !thread.parked; ++state) {
      std::map<std::pair<std::string, std::string>, Spent> stacks;
      for (const Part& part : thread.parts[state]) {
        const std::string& waker = profile.strings[profile.labels[part.count->label].peer];
        stacks[{places.whole(part.count->leaf, part.count->callers), waker}] += part.spent;
      }
      for (const auto* entry : by_time(stacks)) {
        report.rows.push_back(
            {std::int64_t{thread.task->pid}, std::int64_t{thread.task->tid}, thread.name,
             std::string(kStateKeys[state]), entry->first.first, text_or_null(entry->first.second),
             static_cast<std::int64_t>(entry->second.samples), entry->second.time, "nanoseconds"});
      }
    }
  }
  if (parked == 0) return;
  report.rows.push_back(
      {{}, {}, {}, std::string(kParkedSubject), {}, {}, std::int64_t{0}, parked, "nanoseconds"});
}

}  // namespace

WaitReport wall_report(const Profile& profile, const WaitOptions& options) {
  require_counts_of(profile, EventKind::kOffCpu, "--wall", "OFF_CPU", "operf --wall");
  const CpuClock clock(profile);
  const std::vector<ThreadGroup> threads = sum_threads(profile, clock);
  const std::vector<ThreadGroup> rows = fold_threads(profile, threads, options.threshold);
  Places places(profile, options.demangling);

  WaitReport report{
      .fields = {"pid", "tid", "comm", "state", "stack", "waker", "samples", "weight", "unit"}};
  if (!clock.known() && options.titles) {
    report.text = "Running time is missing: it needs TIMER, which operf --wall records too.\n";
  }
  report.text += wall_table(rows, clock.known(), options.titles);
  report.text += wall_stacks(profile, places, rows, options.threshold);
  if (options.rows) add_wall_rows(profile, places, threads, report);
  return report;
}

}  // namespace oprof
