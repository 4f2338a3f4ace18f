// A recorder that did not see a fork knows the process's start only roughly. So a process that
// outlives its recorder has two starts, close to each other.
#pragma once

#include <cstdint>
#include <set>
#include <tuple>

#include "libop/model/slice.h"

namespace oprof {

using ProcessKey = std::tuple<HostId, std::uint32_t, WallTime>;  // Host, pid and start.

inline constexpr Nanoseconds kRoughStartError = 50 * kMillisecond;

// Gives each process the first of its keys that it meets.
class SameProcesses {
 public:
  ProcessKey first_key(const ProcessKey& key) {
    const auto [host, pid, start] = key;
    const auto known = keys_.lower_bound({host, pid, start - kRoughStartError});
    if (known != keys_.end() && *known <= ProcessKey{host, pid, start + kRoughStartError})
      return *known;
    return *keys_.insert(key).first;
  }

 private:
  std::set<ProcessKey> keys_;
};

}  // namespace oprof
