#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "libop/model/process_starts.h"
#include "libop/model/slice.h"
#include "libop/query/restarts.h"

namespace oprof {

inline ProcessKey key_of(const Process& process) {
  return {process.host, process.pid, process.start};
}

// The processes of several slices, each once, as last recorded.
class ProcessTable {
 public:
  // `until` is the end of the segment that has them.
  void add(HostId host, WallTime until, std::vector<Process> processes);

  // Null if it is not known.
  [[nodiscard]] const Process* find(const ProcessKey& key) const;
  [[nodiscard]] const Process* parent_of(const Process& process) const;
  // The processes with one of these pids, and all their descendants.
  [[nodiscard]] std::set<ProcessKey> trees_of(const std::vector<std::uint64_t>& pids) const;
  // In order of start, so that a parent comes before its children.
  [[nodiscard]] std::vector<Process> by_start() const;
  [[nodiscard]] const Listings& listings() const { return listings_; }

 private:
  std::map<ProcessKey, Process> processes_;
  Listings listings_;
};

}  // namespace oprof
