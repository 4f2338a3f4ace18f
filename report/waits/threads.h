// Each thread's time, by what it was doing.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "report/waits/common.h"

namespace oprof {

enum ThreadState : std::size_t { kRunning, kRunnable, kBlocked, kThreadStates };

struct ThreadPart {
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
  std::array<std::vector<ThreadPart>, kThreadStates> parts;
  Nanoseconds longest_block = 0;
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

// One group for each thread, in the order to show them. `running` are counts of CPU time, and
// must outlive the result.
std::vector<ThreadGroup> sum_threads(const Profile& profile, const std::vector<Count>& running);

// The rows of the text, with printable names: the first threads, the rest by name, and the parked
// ones last. `threshold` is as in WaitOptions.
std::vector<ThreadGroup> fold_threads(const Profile& profile,
                                      const std::vector<ThreadGroup>& threads, double threshold);

}  // namespace oprof
