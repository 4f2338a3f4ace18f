// What the views of waiting time share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/waits/views.h"

namespace oprof {

WaitReport wall_report(const Profile& profile, const WaitOptions& options);
WaitReport processes_report(const Profile& profile, const WaitOptions& options);
WaitReport syscalls_report(const Profile& profile, const WaitOptions& options);
WaitReport locks_report(const Profile& profile, const WaitOptions& options);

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

// The entries of a map whose values have a `time`, the greatest first.
template <typename Map>
std::vector<const typename Map::value_type*> by_time(const Map& map) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::stable_sort(entries.begin(), entries.end(),
                   [](const auto* a, const auto* b) { return a->second.time > b->second.time; });
  return entries;
}

bool has_counts_of(const Profile& profile, EventKind kind);
// Throws unless it has, saying that `option` needs the event that `command` records.
void require_counts_of(const Profile& profile, EventKind kind, std::string_view option,
                       std::string_view event, std::string_view command);

double percent_of_time(Nanoseconds part, Nanoseconds whole);
// "1.250", or "-" if it is unknown.
std::string in_seconds(std::optional<Nanoseconds> time, int decimals = 3);
// "1 thread", "2 threads"
std::string counted(std::uint64_t count, std::string_view one, std::string_view many);
// printable(), and cut to `width` characters with "...".
std::string shortened(std::string_view text, std::size_t width);
// Null for an empty string.
WaitValue text_or_null(std::string text);

}  // namespace oprof
