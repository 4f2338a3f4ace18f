#include "libop/query/process_table.h"

#include <algorithm>

namespace oprof {

void ProcessTable::add(HostId host, std::vector<Process> processes) {
  for (Process& process : processes) {
    process.host = host;
    const ProcessKey key{host, process.pid, process.start};
    processes_.insert_or_assign(key, std::move(process));
  }
}

std::set<ProcessKey> ProcessTable::trees_of(const std::vector<std::uint64_t>& pids) const {
  std::multimap<ProcessKey, ProcessKey> children;
  std::vector<ProcessKey> pending;
  for (const auto& [key, process] : processes_) {
    if (std::find(pids.begin(), pids.end(), process.pid) != pids.end()) pending.push_back(key);
    auto parent = processes_.upper_bound({process.host, process.parent_pid, process.start});
    if (parent == processes_.begin()) continue;
    --parent;
    if (parent->second.host == process.host && parent->second.pid == process.parent_pid) {
      children.emplace(parent->first, key);
    }
  }
  std::set<ProcessKey> members;
  while (!pending.empty()) {
    const ProcessKey key = pending.back();
    pending.pop_back();
    if (!members.insert(key).second) continue;
    const auto [first, last] = children.equal_range(key);
    for (auto child = first; child != last; ++child) pending.push_back(child->second);
  }
  return members;
}

std::vector<Process> ProcessTable::by_start() const {
  std::vector<Process> ordered;
  ordered.reserve(processes_.size());
  for (const auto& [key, process] : processes_) ordered.push_back(process);
  std::stable_sort(ordered.begin(), ordered.end(),
                   [](const Process& a, const Process& b) { return a.start < b.start; });
  return ordered;
}

}  // namespace oprof
