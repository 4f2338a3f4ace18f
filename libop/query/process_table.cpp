#include "libop/query/process_table.h"

#include <algorithm>

namespace oprof {

void ProcessTable::add(HostId host, WallTime until, std::vector<Process> processes) {
  if (!processes.empty()) listings_.note(host, until);
  for (Process& process : processes) {
    process.host = host;
    const ProcessKey key = key_of(process);
    // Inputs that overlap may give an older record after a newer one.
    const Process* known = find(key);
    if (known != nullptr && known->end != 0 && process.end == 0) continue;
    process.is_only_ancestor &= known == nullptr || known->is_only_ancestor;
    process.listed_until = std::max(until, known != nullptr ? known->listed_until : 0);
    processes_.insert_or_assign(key, std::move(process));
  }
}

const Process* ProcessTable::find(const ProcessKey& key) const {
  const auto found = processes_.find(key);
  return found == processes_.end() ? nullptr : &found->second;
}

const Process* ProcessTable::parent_of(const Process& process) const {
  const auto next = processes_.upper_bound({process.host, process.parent_pid, process.start});
  if (next == processes_.begin()) return nullptr;
  const Process& parent = std::prev(next)->second;
  return parent.host == process.host && parent.pid == process.parent_pid ? &parent : nullptr;
}

std::set<ProcessKey> ProcessTable::trees_of(const std::vector<std::uint64_t>& pids) const {
  std::multimap<ProcessKey, ProcessKey> children;
  std::vector<ProcessKey> pending;
  for (const auto& [key, process] : processes_) {
    if (std::find(pids.begin(), pids.end(), process.pid) != pids.end()) pending.push_back(key);
    if (const Process* parent = parent_of(process)) children.emplace(key_of(*parent), key);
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
