// What --wall says of the stalls that mark_stalls() found.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/threads.h"

namespace oprof {

// Moves the long waits that touch the selected time among the counts, where edits of the stacks and
// filters reach them. They get no weight and no samples, so that sums stay as they are.
void list_long_waits(Profile& profile);
inline bool is_long_wait(const Count& count) { return count.weight == 0 && count.time != 0; }
bool has_ended(const Profile& profile, const Count& long_wait);

// The stalls of one kind at one place, in all threads of a group.
struct StallSum : CountSum {
  std::string group;
  std::string_view stall;
  std::string place;
  std::size_t threads = 0;
  std::uint64_t waits = 0;  // With those that end after the selected time.
};

// Longest first, and without the waits for a CPU.
std::vector<StallSum> sum_stalls(const Profile& profile, const std::vector<ThreadGroup>& groups,
                                 const std::function<std::string(const Count&)>& place_of);

// Threads of one name that ended waits from one place.
struct Waker : CountSum {
  std::string name;         // "NAME:TID", "NAME" for several, or an interrupt.
  StackId stack = 0;        // 0 if it is unknown.
  bool waited_too = false;  // A lock that is let go passes down its queue, from waiter to waiter.
};

// Those that ended the most waiting first. With `places`, one name's stacks are told apart, the
// slightest are left out, and a lock's holder comes before those that passed it on.
std::vector<Waker> wakers_of(const Profile& profile, const CountList& counts,
                             Places* places = nullptr);

// Who ran while these waited for a CPU, the longest first. They have no stacks.
std::vector<Waker> cpu_holders_of(const Profile& profile, const CountList& counts);

// The longest single stalls, and then one wait that ended at each other place: first what the
// stalls' wakers waited for meanwhile, then the longest.
CountList longest_waits(const Profile& profile, const std::vector<ThreadGroup>& groups,
                        Places& places, std::size_t most);

}  // namespace oprof
