#include "report/analysis/stalls.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "libop/present/numbers.h"
#include "report/analysis/load.h"
#include "report/analysis/transform.h"
#include "report/analysis/wait_kinds.h"
#include "report/analysis/waits.h"

namespace oprof {
namespace {

constexpr Nanoseconds kShortestUnusualWait = 100 * kMillisecond;
constexpr int kUnusualFactor = 10;
constexpr std::uint64_t kManyReads = 20;

using BlockedPlace = std::pair<LocationId, StackId>;  // The leaf and its callers.

// One thread's time blocked at one stack.
struct Blocked {
  WaitKind kind = WaitKind::kWork;
  Spent all;                        // In the selected time and around it.
  std::vector<std::size_t> counts;  // Positions in Profile::counts.
  std::vector<Count*> long_waits;
};

struct ThreadHistory {
  Nanoseconds time = 0;  // Running and blocked. Being runnable says more of the machine than of it.
  std::map<BlockedPlace, Blocked> stacks;
};

class StallMarker {
 public:
  explicit StallMarker(Profile& profile)
      : profile_(profile), functions_(profile), kinds_(functions_), relabel_(profile) {
    for (const Count& count : profile.cpu_time) thread(count).time += Spent::of(count).time;
    for (const Count& count : profile.surroundings) add(count);
    for (std::size_t at = 0; at < profile.counts.size(); ++at) {
      const Count& count = profile.counts[at];
      if (profile.events[count.event].kind != EventKind::kOffCpu) continue;
      if (Blocked* blocked = add(count)) blocked->counts.push_back(at);
    }
    for (Count& wait : profile.long_waits) {
      if (!is_runnable(profile, wait)) blocked_at(wait).long_waits.push_back(&wait);
    }
  }

  void mark() {
    for (const auto& [key, history] : threads_) {
      for (const auto& [stack, blocked] : history.stacks) {
        if (is_stall(blocked.kind)) {
          mark_all(blocked);
        } else if (!blocked.counts.empty()) {
          for (Count* wait : unusual_waits(history, stack, blocked)) mark_one(blocked, *wait);
        }
      }
    }
  }

 private:
  ThreadHistory& thread(const Count& count) {
    return threads_[thread_key(profile_.tasks[count.task])];
  }

  Blocked& blocked_at(const Count& count) {
    const auto [at, is_new] = thread(count).stacks.try_emplace({count.leaf, count.callers});
    if (is_new) at->second.kind = kinds_.of(count);
    return at->second;
  }

  // Null unless it is time blocked.
  Blocked* add(const Count& count) {
    if (is_runnable(profile_, count)) return nullptr;
    thread(count).time += Spent::of(count).time;
    if (count.label == kNoLabel) return nullptr;
    Blocked& blocked = blocked_at(count);
    blocked.all += Spent::of(count);
    return &blocked;
  }

  [[nodiscard]] std::set<FunctionId> functions_in(const BlockedPlace& place) const {
    std::set<FunctionId> found = {functions_.at(place.first)};
    profile_.walk(place.second, [&](LocationId caller) { found.insert(functions_.at(caller)); });
    return found;
  }

  // Whether it may be what is left of another stack, at which waits are about as long.
  [[nodiscard]] bool may_be_usual(const ThreadHistory& history, const BlockedPlace& place,
                                  const Blocked& blocked) const {
    if (!is_truncated(profile_.end_of(place.second))) return false;
    const std::set<FunctionId> left = functions_in(place);
    return std::ranges::any_of(history.stacks, [&](const auto& other) {
      return other.second.all.longest * kUnusualFactor > blocked.all.longest &&
             profile_.end_of(other.first.second) == StackEnd::kWhole &&
             std::ranges::includes(functions_in(other.first), left);
    });
  }

  [[nodiscard]] std::vector<Count*> unusual_waits(const ThreadHistory& history,
                                                  const BlockedPlace& place,
                                                  const Blocked& blocked) const {
    if (blocked.kind == WaitKind::kSleep) return {};
    const Nanoseconds least = std::max(kShortestUnusualWait, blocked.all.longest / kUnusualFactor);
    std::vector<Count*> waits;
    Nanoseconds time = 0;
    for (Count* wait : blocked.long_waits) {
      if (Spent::of(*wait).longest < least) continue;
      waits.push_back(wait);
      time += Spent::of(*wait).longest;
    }
    // A thread that only ever waits for work, however unevenly, has nothing else to do.
    const Nanoseconds here = blocked.kind == WaitKind::kWork ? blocked.all.time : time;
    const bool has_other_work =
        (history.time - here) * kUnusualFactor >= time ||
        (blocked.kind == WaitKind::kInput && blocked.all.samples >= kManyReads);
    if (waits.size() >= kLongWaitsPerStack || !has_other_work) return {};
    if (waits.empty() || may_be_usual(history, place, blocked)) return {};
    if (blocked.kind != WaitKind::kWork) return waits;
    // Where a thread often polls, a long wait is a lull; and one that timed out was a sleep.
    if (blocked.all.samples > 2 * waits.size() + 1) return {};
    const auto timed_out = [&](const Count* wait) {
      return label_value(profile_.labels[wait->label], kWakerKey) == "[timer]";
    };
    return std::ranges::all_of(waits, timed_out) ? std::vector<Count*>() : waits;
  }

  void mark_all(const Blocked& blocked) {
    const std::string_view stall = blocked.kind == WaitKind::kLock   ? "lock"
                                   : blocked.kind == WaitKind::kDisk ? "disk"
                                                                     : "output";
    for (const std::size_t at : blocked.counts) set_stall(profile_.counts[at], stall);
    for (Count* wait : blocked.long_waits) set_stall(*wait, stall);
  }

  // The wait is summed with the usual ones at its stack, so its time is taken out of their counts:
  // first from the parts that were stored before the wake-up, then from the one with its waker.
  void mark_one(const Blocked& blocked, Count& wait) {
    const TimeRange range = profile_.range();
    const TimeRange time = time_of_wait(wait);
    const bool whole = TimeRange{range.begin - kTick, range.end + kTick}.contains(time);
    auto left = static_cast<std::uint64_t>((whole ? time : time.within(range)).length());
    for (const bool woken : {false, true}) {
      for (const std::size_t at : blocked.counts) {
        Count& usual = profile_.counts[at];
        const bool has_waker = find_label(profile_.labels[usual.label], kWakerKey) != nullptr;
        if (has_waker != woken || (woken && usual.label != wait.label)) continue;
        Count part = usual;
        part.weight = std::min(left, usual.weight);
        if (part.weight == 0) continue;
        part.samples =
            woken && time.end < range.end + kTick ? std::min<std::uint64_t>(usual.samples, 1) : 0;
        part.longest = std::exchange(usual.longest, 0);
        left -= part.weight;
        usual.weight -= part.weight;
        usual.samples -= part.samples;
        set_stall(part, "unusual");
        profile_.counts.push_back(part);
      }
    }
    set_stall(wait, "unusual");
  }

  void set_stall(Count& count, std::string_view stall) {
    count.label =
        relabel_.with(relabel_.with(count.label, kStateKey, kBlockedState), kStallKey, stall);
  }

  Profile& profile_;
  const Functions functions_;
  WaitKinds kinds_;
  Relabeller relabel_;
  std::map<ThreadKey, ThreadHistory> threads_;
};

}  // namespace

void mark_stalls(Profile& profile) {
  if (!has_counts_of(profile, EventKind::kOffCpu)) return;
  StallMarker(profile).mark();
  std::erase_if(profile.counts, [](const Count& count) { return Tally::of(count).empty(); });
}

std::string_view stall_of(const Profile& profile, const Count& count) {
  return is_runnable(profile, count) ? "cpu" : label_value(profile.labels[count.label], kStallKey);
}

}  // namespace oprof
