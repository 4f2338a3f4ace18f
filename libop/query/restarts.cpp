#include "libop/query/restarts.h"

#include <functional>
#include <tuple>
#include <utility>

#include "libop/query/process_table.h"

namespace oprof {
namespace {

// From each rough start to the better one. A rough one is rounded down.
std::map<ProcessKey, WallTime> better_starts(const Profile& profile) {
  std::vector<ProcessKey> keys;
  keys.reserve(profile.tasks.size() + profile.processes.size());
  for (const Task& task : profile.tasks) keys.emplace_back(task.host, task.pid, task.process_start);
  for (const Process& process : profile.processes) keys.push_back(key_of(process));
  std::ranges::sort(keys, std::greater());
  std::map<ProcessKey, WallTime> better;
  const ProcessKey* best = nullptr;
  for (const ProcessKey& key : keys) {
    const auto [host, pid, start] = key;
    if (best == nullptr || *best > ProcessKey{host, pid, start + kRoughStartError}) best = &key;
    if (*best != key) better[key] = std::get<2>(*best);
  }
  return better;
}

void continue_with(Process& earlier, const Process& later) {
  earlier.end = later.end;
  earlier.listed_until = later.listed_until;
  earlier.cpu_time = later.cpu_time;
  earlier.wait_status = later.wait_status;
}

}  // namespace

void join_processes_across_restarts(Profile& profile) {
  const std::map<ProcessKey, WallTime> better = better_starts(profile);
  if (better.empty()) return;
  const auto correct = [&](HostId host, std::uint32_t pid, WallTime& start) {
    if (const auto found = better.find({host, pid, start}); found != better.end()) {
      start = found->second;
    }
  };
  for (Task& task : profile.tasks) correct(task.host, task.pid, task.process_start);

  std::vector<Process> records = std::exchange(profile.processes, {});
  std::ranges::stable_sort(records, {}, &Process::listed_until);
  std::map<ProcessKey, std::size_t> positions;
  for (Process& record : records) {
    correct(record.host, record.pid, record.start);
    const auto [known, is_new] = positions.try_emplace(key_of(record), profile.processes.size());
    if (is_new) {
      profile.processes.push_back(std::move(record));
    } else if (profile.processes[known->second].end == 0) {
      continue_with(profile.processes[known->second], record);
    }
  }
  std::ranges::sort(profile.processes, {},
                    [](const Process& it) { return std::tie(it.start, it.host, it.pid); });
}

}  // namespace oprof
