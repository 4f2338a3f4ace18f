// Each thread's time, by what it was doing.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/analysis/waits.h"

namespace oprof {

enum ThreadState : std::size_t { kRunning, kRunnable, kBlocked, kThreadStates };

// One thread, or several that share a row.
struct ThreadGroup {
  const Task* task = nullptr;
  std::string name;
  std::size_t threads = 1;
  Nanoseconds time = 0;
  std::array<Nanoseconds, kThreadStates> states{};
  std::array<std::vector<const Count*>, kThreadStates> parts;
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
// ones last. With a threshold, the first are those with that percentage of the time.
std::vector<ThreadGroup> fold_threads(const Profile& profile,
                                      const std::vector<ThreadGroup>& threads,
                                      std::optional<double> threshold);

struct PlaceTime {
  Nanoseconds time = 0;
  std::map<std::string, Spent> wakers;  // The empty name holds what nobody woke.
};

// A state's time, by what place_of() calls each count's place.
std::map<std::string, PlaceTime> sum_places(
    const Profile& profile, const std::vector<const Count*>& counts,
    const std::function<std::string(const Count&)>& place_of);

}  // namespace oprof
