#include "report/analysis/stall_sums.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "report/analysis/load.h"
#include "report/analysis/stalls.h"
#include "report/analysis/transform.h"

namespace oprof {
namespace {

// Of "NAME:TID". An interrupt has only a name.
std::string_view name_of_thread(std::string_view text) {
  return text.starts_with('[') ? text : text.substr(0, text.rfind(':'));
}

std::string as_waker(const Profile& profile, const Count& count) {
  const Task& task = profile.tasks[count.task];
  return profile.strings[task.comm] + ":" + std::to_string(task.tid);
}

// Whether `wait` is of the thread that ended `stall`, and took up most of that time.
bool explains(const Profile& profile, const Count& wait, const Count& stall) {
  const Nanoseconds both = time_of_wait(wait).within(time_of_wait(stall)).length();
  return 2 * both > Spent::of(stall).longest &&
         label_value(profile.labels[stall.label], kWakerKey) == as_waker(profile, wait);
}

// The threads that spent a good part of the time that the worst of them did.
std::set<std::string> waiters_of(const Profile& profile, const CountList& counts) {
  const auto threads =
      sum_counts(counts, [&](const Count& count) { return as_waker(profile, count); });
  std::set<std::string> waiters;
  const auto sorted = by_time(threads);
  for (const auto* thread : sorted) {
    if (thread->second.time * 10 >= sorted.front()->second.time) waiters.insert(thread->first);
  }
  return waiters;
}

// Threads of one name, as the children of a make, are one.
std::vector<Waker> sum_by_thread_name(const Profile& profile, const CountList& counts,
                                      std::string_view key, Places* places,
                                      const std::set<std::string>& waiters) {
  std::map<std::tuple<bool, std::string_view, std::string>, Waker> by_name;
  for (const Count* count : counts) {
    const Labels& labels = profile.labels[count->label];
    const Label* thread = find_label(labels, key);
    if (thread == nullptr) continue;
    const Label* stack = places != nullptr ? find_label(labels, kWakerStackKey) : nullptr;
    const bool has_stack = stack != nullptr && stack->stack >= kStackRoots;
    const bool waited = waiters.contains(thread->text);
    const std::string_view name = name_of_thread(thread->text);
    Waker& waker = by_name[{waited, name, has_stack ? places->brief(stack->stack) : ""}];
    waker.name = waker.counts.empty() || waker.name == thread->text ? thread->text : name;
    waker.stack = has_stack ? stack->stack : 0;
    waker.waited_too = waited;
    waker.add(*count);
  }
  std::vector<Waker> wakers;
  wakers.reserve(by_name.size());
  for (auto& [name, waker] : by_name) wakers.push_back(std::move(waker));
  return wakers;
}

}  // namespace

void list_long_waits(Profile& profile) {
  std::set<std::tuple<TaskId, LocationId, StackId>> places;
  for (const Count& count : profile.counts) places.emplace(count.task, count.leaf, count.callers);
  for (Count wait : std::exchange(profile.long_waits, {})) {
    if (!time_of_wait(wait).overlaps(profile.range()) ||
        !places.contains({wait.task, wait.leaf, wait.callers})) {
      continue;
    }
    wait.samples = wait.weight = 0;
    profile.counts.push_back(wait);
  }
}

bool has_ended(const Profile& profile, const Count& long_wait) {
  return is_runnable(profile, long_wait) ||
         find_label(profile.labels[long_wait.label], kWakerKey) != nullptr;
}

std::vector<StallSum> sum_stalls(const Profile& profile, const std::vector<ThreadGroup>& groups,
                                 const std::function<std::string(const Count&)>& place_of) {
  std::map<std::tuple<std::string, std::string_view, std::string>, StallSum> sums;
  for (const ThreadGroup& group : groups) {
    if (group.parked) continue;
    for (const Count* count : group.parts[kBlocked]) {
      const std::string_view stall = stall_of(profile, *count);
      if (!stall.empty()) sums[{group.group, stall, place_of(*count)}].add(*count);
    }
  }
  std::vector<StallSum> stalls;
  for (auto& [key, sum] : sums) {
    if (sum.time == 0) continue;
    std::tie(sum.group, sum.stall, sum.place) = key;
    std::set<ThreadKey> threads;
    for (const Count* count : sum.counts) {
      threads.insert(thread_key(profile.tasks[count->task]));
      sum.waits += is_long_wait(*count) ? 1 : 0;
    }
    sum.threads = threads.size();
    sum.waits = std::max(sum.waits, sum.samples);
    stalls.push_back(std::move(sum));
  }
  std::ranges::stable_sort(stalls, std::greater(), &StallSum::time);
  return stalls;
}

std::vector<Waker> wakers_of(const Profile& profile, const CountList& counts, Places* places) {
  std::vector<Waker> wakers =
      sum_by_thread_name(profile, counts, kWakerKey, places,
                         places != nullptr ? waiters_of(profile, counts) : std::set<std::string>());
  // Only the last part of a long wait has its waker.
  const auto ended = [](const Waker& waker) { return std::max(waker.time, waker.longest); };
  Nanoseconds most = 0;
  for (const Waker& waker : wakers) most = std::max(most, ended(waker));
  if (places != nullptr)
    std::erase_if(wakers, [&](const Waker& waker) { return ended(waker) * 100 < most; });
  std::ranges::stable_sort(wakers, std::greater(), [&](const Waker& waker) {
    const bool held_it = places != nullptr && !waker.waited_too && !waker.name.starts_with('[');
    return std::pair(held_it, ended(waker));
  });
  return wakers;
}

std::vector<Waker> cpu_holders_of(const Profile& profile, const CountList& counts) {
  std::vector<Waker> holders = sum_by_thread_name(profile, counts, kCpuHolderKey, nullptr, {});
  std::erase_if(holders, [](const Waker& holder) { return holder.time == 0; });
  std::ranges::stable_sort(holders, std::greater(), &Waker::time);
  return holders;
}

CountList longest_waits(const Profile& profile, const std::vector<ThreadGroup>& groups,
                        Places& places, std::size_t most) {
  CountList all;
  for (const ThreadGroup& group : groups) {
    if (group.parked) continue;
    for (const ThreadState state : {kRunnable, kBlocked}) {
      for (const Count* count : group.parts[state]) {
        if (is_long_wait(*count)) all.push_back(count);
      }
    }
  }
  std::ranges::stable_sort(all, std::greater(), &Count::longest);
  CountList stalls;
  CountList others;
  for (const Count* wait : all) {
    if (stall_of(profile, *wait).empty()) {
      if (has_ended(profile, *wait)) others.push_back(wait);
    } else if (stalls.size() < most &&
               (stalls.empty() || wait->longest * 10 >= stalls.front()->longest)) {
      stalls.push_back(wait);
    }
  }
  // Brief waits for a CPU are in every profile, and must not crowd out a long sleep or read.
  if (!stalls.empty() && !others.empty() &&
      stalls.front()->longest * 10 < others.front()->longest) {
    std::erase_if(stalls, [&](const Count* wait) { return is_runnable(profile, *wait); });
  }
  std::stable_partition(others.begin(), others.end(), [&](const Count* wait) {
    return std::ranges::any_of(
        stalls, [&](const Count* stall) { return explains(profile, *wait, *stall); });
  });
  std::set<std::string_view> seen;
  std::erase_if(others,
                [&](const Count* wait) { return !seen.insert(places.brief(*wait)).second; });
  stalls.resize(std::min(stalls.size(), most - std::min(others.size(), most / 5)));
  others.resize(std::min(others.size(), most - stalls.size()));
  stalls.insert(stalls.end(), others.begin(), others.end());
  return stalls;
}

}  // namespace oprof
