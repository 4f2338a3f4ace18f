#include "report/analysis/threads.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>

#include "libop/base/text.h"
#include "libop/base/time_ranges.h"
#include "libop/present/phrases.h"
#include "libop/query/event_coverage.h"
#include "report/analysis/load.h"
#include "report/analysis/process_tree.h"
#include "report/analysis/stalls.h"
#include "report/analysis/transform.h"

namespace oprof {
namespace {

constexpr std::size_t kThreadsApart = 20;
constexpr std::size_t kSmallestPool = 4;
constexpr std::size_t kNamesApart = 10;

ThreadState state_of_wait(const Profile& profile, const Count& count) {
  return is_runnable(profile, count) ? kRunnable : kBlocked;
}

// Among those that stalled much the same, the longest lived, and then the most active. In a profile
// of a whole machine, a long life says only that a thread was there.
void rank_threads(const Profile& profile, std::vector<ThreadGroup>& threads) {
  const Nanoseconds step = std::max<Nanoseconds>(covered_time(profile, profile.range()) / 20, 1);
  const auto rank = [&](const ThreadGroup& row) {
    const Nanoseconds life = row.time / static_cast<Nanoseconds>(row.threads);
    return std::tuple(!row.parked, (row.stalled + step / 2) / step,
                      profile.system_wide ? 0 : (life + step / 2) / step,
                      row.states[kRunning] + row.states[kRunnable], row.time);
  };
  std::ranges::stable_sort(threads,
                           [&](const auto& a, const auto& b) { return rank(a) > rank(b); });
}

// Whether it did next to nothing but wait once, in the selected time and around it.
bool waited_once(const Profile& profile, const ThreadGroup& thread, const CountList& around) {
  ThreadGroup all = thread;
  for (const Count* count : around) {
    all.add(profile, count->label == kNoLabel ? kRunning : state_of_wait(profile, *count), *count);
  }
  Spent blocked;
  for (const Count* count : all.parts[kBlocked]) blocked += Spent::of(*count);
  return percent_of_time(blocked.longest, blocked.time) >= 95 &&
         percent_of_time(blocked.time, all.time) >= 80 &&
         all.states[kRunning] * 100 <= blocked.time;
}

// A pool that a program starts and never uses is as good as parked. A few such threads are more
// likely to be waiting for something that matters, so they keep their rows.
void park_idle_pools(const Profile& profile, std::vector<ThreadGroup>& threads) {
  std::map<ThreadKey, CountList> around;
  for (const Count& count : profile.surroundings) {
    around[thread_key(profile.tasks[count.task])].push_back(&count);
  }
  std::map<std::tuple<HostId, std::uint32_t, WallTime>, std::vector<ThreadGroup*>> pools;
  for (ThreadGroup& thread : threads) {
    const Task& task = *thread.task;
    const Nanoseconds recorded = total_length(times_of_host(profile, task.host).all);
    if (task.tid != task.pid && percent_of_time(thread.time, recorded) >= 50 &&
        percent_of_time(thread.stalled, thread.time) < 5 &&
        waited_once(profile, thread, around[thread_key(task)])) {
      pools[{task.host, task.pid, task.process_start}].push_back(&thread);
    }
  }
  for (const auto& [process, pool] : pools) {
    for (ThreadGroup* thread : pool) thread->parked |= pool.size() >= kSmallestPool;
  }
}

// Counts `other`'s threads in, and keeps what they all have in common.
void add_threads(ThreadGroup& group, const ThreadGroup& other) {
  if (group.threads == 0) {
    group.task = other.task;
    group.comm = other.comm;
    group.title = other.title;
  }
  if (other.task == nullptr || (group.task != nullptr && group.task->pid != other.task->pid))
    group.task = nullptr;
  if (group.comm != other.comm) group.comm.clear();
  group.threads += other.threads;
}

std::vector<ThreadGroup> titled_and_ranked(const Profile& profile,
                                           std::map<std::string, ThreadGroup>&& by_name) {
  std::vector<ThreadGroup> groups;
  groups.reserve(by_name.size());
  for (auto& [name, group] : by_name) {
    if (group.threads != 1) {
      group.title = fmt::format("{} ({} threads)", printable(name), group.threads);
    } else if (name != group.comm) {
      group.title = printable(name);
    }
    groups.push_back(std::move(group));
  }
  rank_threads(profile, groups);
  return groups;
}

}  // namespace

void ThreadGroup::add(const Profile& profile, ThreadState state, const Count& count) {
  const Nanoseconds spent = Spent::of(count).time;
  time += spent;
  states[state] += spent;
  if (state == kBlocked && !stall_of(profile, count).empty()) stalled += spent;
  parts[state].push_back(&count);
}

void ThreadGroup::absorb(const ThreadGroup& other) {
  add_threads(*this, other);
  time += other.time;
  stalled += other.stalled;
  for (std::size_t state = 0; state < kThreadStates; ++state) {
    states[state] += other.states[state];
    parts[state].insert(parts[state].end(), other.parts[state].begin(), other.parts[state].end());
  }
}

std::string thread_title(const Profile& profile, const Task& task) {
  const std::string name = printable(profile.strings[task.comm]);
  if (task.pid == task.tid) return fmt::format("{} (pid {})", name, task.pid);
  return fmt::format("{} (pid {}, tid {})", name, task.pid, task.tid);
}

// A thread that changed its name goes by that of its last exec, else by the one it had longest.
std::vector<ThreadGroup> sum_threads(const Profile& profile, const std::vector<Count>& running) {
  std::map<ThreadKey, ThreadGroup> threads;
  const ProcessTree tree(profile);
  std::vector<Nanoseconds> task_times(profile.tasks.size());
  const auto claim = [&](std::size_t id) {
    const Task& task = profile.tasks[id];
    const std::optional<std::size_t> node = tree.node_of_task[id];
    return std::pair(task.tid == task.pid && node &&
                         tree.nodes[*node].process->name == profile.strings[task.comm],
                     task_times[id]);
  };
  const auto add = [&](const Count& count, ThreadState state) {
    const Task& task = profile.tasks[count.task];
    ThreadGroup& thread = threads[thread_key(task)];
    thread.add(profile, state, count);
    task_times[count.task] += Spent::of(count).time;
    if (thread.task == nullptr || claim(count.task) > claim(thread.task - profile.tasks.data())) {
      thread.task = &task;
    }
  };
  for (const Count& count : running) {
    if (busy_time(profile, count) != 0) add(count, kRunning);
  }
  for (const Count& count : profile.counts) {
    if (profile.events[count.event].kind == EventKind::kOffCpu)
      add(count, state_of_wait(profile, count));
  }
  const std::set<ThreadKey> active = active_threads(profile);
  std::vector<ThreadGroup> sorted;
  sorted.reserve(threads.size());
  for (auto& [key, thread] : threads) {
    if (thread.time == 0) continue;
    thread.threads = 1;
    thread.comm = profile.strings[thread.task->comm];
    thread.title = thread_title(profile, *thread.task);
    thread.parked = thread.states[kRunning] == 0 && !active.contains(key);
    sorted.push_back(std::move(thread));
  }
  park_idle_pools(profile, sorted);
  rank_threads(profile, sorted);
  return sorted;
}

std::vector<ThreadGroup> group_threads(
    const Profile& profile, const std::vector<ThreadGroup>& threads,
    const std::function<std::string(const ThreadGroup&, const Count&)>& name_of) {
  std::map<std::string, ThreadGroup> by_name;
  for (const ThreadGroup& thread : threads) {
    if (thread.parked) continue;
    std::set<const ThreadGroup*> joined;
    for (const ThreadState state : {kRunning, kRunnable, kBlocked}) {
      for (const Count* count : thread.parts[state]) {
        const auto at = by_name.try_emplace(name_of(thread, *count)).first;
        ThreadGroup& group = at->second;
        group.add(profile, state, *count);
        if (!joined.insert(&group).second) continue;
        group.group = at->first;
        add_threads(group, thread);
      }
    }
  }
  std::erase_if(by_name, [](const auto& entry) { return entry.second.time == 0; });
  std::vector<ThreadGroup> groups = titled_and_ranked(profile, std::move(by_name));
  std::ranges::copy_if(threads, std::back_inserter(groups), &ThreadGroup::parked);
  return groups;
}

std::vector<ThreadGroup> fold_threads(const Profile& profile,
                                      const std::vector<ThreadGroup>& threads,
                                      std::optional<double> threshold) {
  Nanoseconds total = 0;
  for (const ThreadGroup& thread : threads) total += thread.parked ? 0 : thread.time;
  std::vector<ThreadGroup> rows;
  std::map<std::string, ThreadGroup> by_name;
  ThreadGroup others;
  std::size_t other_groups = 0;
  ThreadGroup parked{.parked = true};
  for (const ThreadGroup& thread : threads) {
    if (thread.parked) {
      parked.absorb(thread);
    } else if (!threshold ? rows.size() < kThreadsApart
                          : percent_of_time(thread.time, total) >= *threshold) {
      rows.push_back(thread);
    } else if (thread.group.empty()) {
      by_name[thread.comm].absorb(thread);
    } else {
      others.absorb(thread);
      ++other_groups;
    }
  }
  std::vector<ThreadGroup> named = titled_and_ranked(profile, std::move(by_name));
  for (std::size_t i = 0; i < named.size(); ++i) {
    if (i < kNamesApart) {
      rows.push_back(std::move(named[i]));
    } else {
      others.absorb(named[i]);
    }
  }
  others.title = other_groups != 0 ? counted(other_groups, "other", "others")
                                   : counted(others.threads, "other thread", "other threads");
  if (others.threads != 0) rows.push_back(std::move(others));
  parked.title = counted(parked.threads, "thread", "threads") + " parked the whole time";
  if (parked.threads != 0) rows.push_back(std::move(parked));
  return rows;
}

}  // namespace oprof
