// What becomes of processes when their recorder restarts, or their machine does.
#pragma once

#include <algorithm>
#include <map>
#include <type_traits>
#include <utility>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// Nobody records the end of a process that ends between two recordings. But each segment lists all
// that are alive, so one that a later segment lacks is gone.
class Listings {
 public:
  void note(HostId host, WallTime until) { ends_[host] = std::max(ends_[host], until); }

  // Ends each such Process or ProcessMemory where it was last listed.
  template <typename Life>
  void end_unlisted(std::vector<Life>& lives, const std::vector<Host>& hosts) const {
    std::map<HostId, WallTime> by_machine;
    for (const auto& [host, end] : ends_) {
      by_machine[hosts[host].machine] = std::max(by_machine[hosts[host].machine], end);
    }
    for (Life& life : lives) {
      const WallTime until = std::exchange(life.listed_until, 0);
      if (life.end != 0 || until >= by_machine[hosts[life.host].machine]) continue;
      life.end = until;
      if constexpr (std::is_same_v<Life, Process>) life.cpu_time = -1;  // It was not its last.
    }
  }

 private:
  std::map<HostId, WallTime> ends_;
};

// Gives a process one start in all of the profile's tasks, and one entry among its processes.
void join_processes_across_restarts(Profile& profile);

}  // namespace oprof
