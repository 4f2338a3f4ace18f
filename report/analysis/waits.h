// Sums of waiting time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/analysis/places.h"

namespace oprof {

// A sum of waits, or of samples of running.
struct Spent {
  std::uint64_t samples = 0;
  Nanoseconds time = 0;
  Nanoseconds longest = 0;

  static Spent of(const Count& count) {
    return {count.samples, static_cast<Nanoseconds>(count.weight),
            static_cast<Nanoseconds>(count.longest)};
  }
  Spent& operator+=(const Spent& other) {
    samples += other.samples;
    time += other.time;
    longest = std::max(longest, other.longest);
    return *this;
  }
};

using CountList = std::vector<const Count*>;

// A sum that keeps its parts.
struct CountSum : Spent {
  CountList counts;

  void add(const Count& count) {
    *this += Spent::of(count);
    counts.push_back(&count);
  }
};

// A map from key_of(count) to a CountSum.
template <typename KeyOf>
auto sum_counts(const CountList& counts, KeyOf key_of) {
  std::map<decltype(key_of(Count())), CountSum> sums;
  for (const Count* count : counts) sums[key_of(*count)].add(*count);
  return sums;
}

// The entries of a map whose values have a `time`, the greatest first.
template <typename Map>
std::vector<const typename Map::value_type*> by_time(const Map& map) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::ranges::stable_sort(
      entries, [](const auto* a, const auto* b) { return a->second.time > b->second.time; });
  return entries;
}

bool has_counts_of(const Profile& profile, EventKind kind);
// Throws unless it has, saying that `option` needs the event that `command` records.
void require_counts_of(const Profile& profile, EventKind kind, std::string_view option,
                       std::string_view event, std::string_view command);

double percent_of_time(Nanoseconds part, Nanoseconds whole);

// The waits in one system call, or for one kernel lock in one function.
struct WaitSum : Spent {
  std::uint64_t errors = 0;
  std::map<std::string, Spent> origins;  // By their place, which is printable.
};

struct WaitSums {
  // By the call's or the lock's name, and the function that took the lock.
  std::map<std::pair<std::string, std::string>, WaitSum> rows;
  WaitSum total;
};

WaitSums sum_syscalls(const Profile& profile, Places& places);
WaitSums sum_locks(const Profile& profile, const Places& places);

}  // namespace oprof
