// Each thread's time, by what it was doing.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "report/analysis/waits.h"

namespace oprof {

enum ThreadState : std::size_t { kRunning, kRunnable, kBlocked, kThreadStates };

// One thread, or several that share a row.
struct ThreadGroup {
  const Task* task = nullptr;  // Of one of them. Null unless all are of one process.
  std::string comm;            // Empty unless all have the same.
  std::string group;           // Its name, if group_threads() made it.
  std::string title;           // Printable.
  std::size_t threads = 0;
  Nanoseconds time = 0;
  std::array<Nanoseconds, kThreadStates> states{};
  Nanoseconds stalled = 0;  // Of the time blocked.
  std::array<CountList, kThreadStates> parts;
  bool parked = false;

  void add(const Profile& profile, ThreadState state, const Count& count);
  void absorb(const ThreadGroup& other);
};

// "make (pid 7)", "worker (pid 7, tid 9)". Printable.
std::string thread_title(const Profile& profile, const Task& task);

// One group for each thread, in the order to show them: first those that stalled the longest, and
// last the parked ones. `running` are counts of CPU time, and must outlive the result.
std::vector<ThreadGroup> sum_threads(const Profile& profile, const std::vector<Count>& running);

// One group for each name, in the same order. Parked threads stay as they are.
std::vector<ThreadGroup> group_threads(
    const Profile& profile, const std::vector<ThreadGroup>& threads,
    const std::function<std::string(const ThreadGroup&, const Count&)>& name_of);

// The rows of the text: the first groups, the rest by name, and the parked threads last. With a
// threshold, the first are those with that percentage of the time.
std::vector<ThreadGroup> fold_threads(const Profile& profile,
                                      const std::vector<ThreadGroup>& threads,
                                      std::optional<double> threshold);

}  // namespace oprof
