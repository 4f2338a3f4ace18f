#include "report/html/processes.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "report/analysis/groups.h"
#include "report/analysis/load.h"
#include "report/analysis/process_tree.h"

namespace oprof::page {
namespace {

void mark_siblings(const Side& side, std::vector<bool>& marked) {
  std::set<std::pair<std::int32_t, std::string_view>> families;
  for (std::size_t at = 0; at < marked.size(); ++at) {
    if (marked[at]) families.emplace(side.processes[at].parent, side.processes[at].process.name);
  }
  for (std::size_t at = 0; at < marked.size(); ++at) {
    const auto& [process, parent] = side.processes[at];
    if (process.start >= side.start && families.contains({parent, process.name})) marked[at] = true;
  }
}

}  // namespace

void add_threads(Side& side) {
  const Profile& profile = *side.profile;
  const ProcessTree tree(profile);
  for (const ProcessNode& node : tree.nodes) {
    side.processes.push_back(
        {*node.process, node.parent ? static_cast<std::int32_t>(*node.parent) : kNone});
  }
  const CountGroups threads(profile, GroupBy::kThread);
  const CountGroups processes(profile, GroupBy::kProcess);
  std::map<GroupId, std::size_t> unrecorded;
  std::vector<bool> marked(side.processes.size());
  side.threads.resize(profile.tasks.size());
  const auto add = [&](const Count& count) {
    Thread& thread = side.threads[count.task];
    if (!thread.program.empty()) return;
    const Task& task = profile.tasks[count.task];
    thread = {.program = program_name(profile.images[task.application]),
              .idle = is_idle(profile, task)};
    if (task.pid == 0) return;
    const std::optional<std::size_t> node = tree.node_of_task[count.task];
    const GroupId group = processes.of(count);
    const std::size_t at =
        node ? *node : unrecorded.try_emplace(group, marked.size()).first->second;
    if (at == marked.size()) {
      const std::string& name = profile.strings[processes.task(group).comm];
      side.processes.push_back({{.pid = task.pid, .start = task.process_start, .name = name}});
      marked.push_back(true);
    }
    marked[at] = true;
    thread.process = static_cast<std::int32_t>(at);
    thread.tid = task.tid;
    thread.name = profile.strings[threads.task(threads.of(count)).comm];
  };
  std::ranges::for_each(profile.counts, add);
  std::ranges::for_each(profile.earlier_levels, add);
  mark_siblings(side, marked);
  keep_processes(side, std::move(marked));
}

void keep_processes(Side& side, std::vector<bool> marked) {
  for (std::size_t at = marked.size(); at-- > 0;) {
    if (marked[at] && side.processes[at].parent != kNone) marked[side.processes[at].parent] = true;
  }
  std::vector<TreeProcess> kept;
  std::vector<std::int32_t> moved(marked.size(), kNone);
  const auto renumber = [&](std::int32_t& position) {
    if (position != kNone) position = moved[position];
  };
  for (std::size_t at = 0; at < marked.size(); ++at) {
    if (!marked[at]) continue;
    moved[at] = static_cast<std::int32_t>(kept.size());
    renumber(kept.emplace_back(std::move(side.processes[at])).parent);
  }
  for (Thread& thread : side.threads) renumber(thread.process);
  side.processes = std::move(kept);
}

}  // namespace oprof::page
