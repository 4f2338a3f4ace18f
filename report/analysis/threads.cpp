#include "report/analysis/threads.h"

#include <fmt/format.h>

#include <tuple>

#include "libop/base/text.h"
#include "libop/present/phrases.h"
#include "report/analysis/load.h"
#include "report/analysis/process_tree.h"

namespace oprof {
namespace {

constexpr std::size_t kThreadsApart = 20;
constexpr std::size_t kSmallestPool = 4;
constexpr std::size_t kNamesApart = 10;

// Longest first, and among those of much the same length, the most active. In a profile of a whole
// machine, a long life says only that a thread was there.
void rank_threads(const Profile& profile, std::vector<ThreadGroup>& threads) {
  const Nanoseconds step = std::max<Nanoseconds>(profile.range().length() / 20, 1);
  const auto rank = [&](const ThreadGroup& thread) {
    return std::tuple(profile.system_wide ? 0 : (thread.time + step / 2) / step,
                      thread.states[kRunning] + thread.states[kRunnable], thread.time);
  };
  std::ranges::stable_sort(threads,
                           [&](const auto& a, const auto& b) { return rank(a) > rank(b); });
}

// A pool that a program starts and never uses is as good as parked. A few such threads are more
// likely to be waiting for something that matters, so they keep their rows.
void park_idle_pools(const Profile& profile, std::vector<ThreadGroup>& threads) {
  const Nanoseconds recorded = covered_time(profile, profile.range());
  std::map<std::tuple<HostId, std::uint32_t, WallTime>, std::vector<ThreadGroup*>> pools;
  for (ThreadGroup& thread : threads) {
    const Task& task = *thread.task;
    const Nanoseconds blocked = thread.states[kBlocked];
    if (task.tid != task.pid && percent_of_time(thread.time, recorded) >= 50 &&
        percent_of_time(thread.longest_block, blocked) >= 95 &&
        percent_of_time(blocked, thread.time) >= 80 && thread.states[kRunning] * 100 <= blocked) {
      pools[{task.host, task.pid, task.process_start}].push_back(&thread);
    }
  }
  for (const auto& [process, pool] : pools) {
    for (ThreadGroup* thread : pool) thread->parked |= pool.size() >= kSmallestPool;
  }
}

std::string thread_title(const ThreadGroup& thread) {
  const Task& task = *thread.task;
  if (task.pid == task.tid) return fmt::format("{} (pid {})", printable(thread.name), task.pid);
  return fmt::format("{} (pid {}, tid {})", printable(thread.name), task.pid, task.tid);
}

}  // namespace

// A thread that changed its name goes by that of its last exec, else by the one it had longest.
std::vector<ThreadGroup> sum_threads(const Profile& profile, const std::vector<Count>& running) {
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
  const auto add = [&](const Count& count, bool off_cpu) {
    const Spent spent = Spent::of(count);
    const std::string_view subject = label_value(profile.labels[count.label], kStateKey);
    const ThreadState state = !off_cpu                    ? kRunning
                              : subject == kRunnableState ? kRunnable
                                                          : kBlocked;
    const Task& task = profile.tasks[count.task];
    ThreadGroup& thread = threads[{task.host, task.pid, task.process_start, task.tid}];
    thread.time += spent.time;
    thread.states[state] += spent.time;
    thread.parts[state].push_back(&count);
    if (state == kBlocked) thread.longest_block = std::max(thread.longest_block, spent.longest);
    thread.parked = thread.parked && subject == kParkedState;
    task_times[count.task] += spent.time;
    if (thread.task == nullptr || claim(count.task) > claim(thread.task - profile.tasks.data())) {
      thread.task = &task;
    }
  };
  for (const Count& count : running) {
    if (busy_time(profile, count) != 0) add(count, false);
  }
  for (const Count& count : profile.counts) {
    if (profile.events[count.event].kind == EventKind::kOffCpu) add(count, true);
  }
  std::vector<ThreadGroup> sorted;
  sorted.reserve(threads.size());
  for (auto& [identity, thread] : threads) {
    thread.name = profile.strings[thread.task->comm];
    sorted.push_back(std::move(thread));
  }
  park_idle_pools(profile, sorted);
  rank_threads(profile, sorted);
  return sorted;
}

std::vector<ThreadGroup> fold_threads(const Profile& profile,
                                      const std::vector<ThreadGroup>& threads,
                                      std::optional<double> threshold) {
  Nanoseconds total = 0;
  for (const ThreadGroup& thread : threads) total += thread.parked ? 0 : thread.time;
  std::vector<ThreadGroup> rows;
  std::map<std::string, ThreadGroup> by_name;
  ThreadGroup parked{.threads = 0};
  for (const ThreadGroup& thread : threads) {
    if (thread.parked) {
      parked.absorb(thread);
    } else if (!threshold ? rows.size() < kThreadsApart
                          : percent_of_time(thread.time, total) >= *threshold) {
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

std::map<std::string, PlaceTime> sum_places(
    const Profile& profile, const std::vector<const Count*>& counts,
    const std::function<std::string(const Count&)>& place_of) {
  std::map<std::string, PlaceTime> places;
  for (const Count* count : counts) {
    PlaceTime& place = places[place_of(*count)];
    place.time += Spent::of(*count).time;
    place.wakers[std::string(label_value(profile.labels[count->label], kWakerKey))] +=
        Spent::of(*count);
  }
  return places;
}

}  // namespace oprof
