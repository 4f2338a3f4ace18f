#include "report/analysis/groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "libop/base/text.h"
#include "report/analysis/functions.h"
#include "report/analysis/load.h"
#include "report/analysis/objects.h"
#include "report/analysis/process_tree.h"

namespace oprof {
namespace {

using ProcessKey = std::tuple<HostId, std::uint32_t, WallTime>;

// Commands that differ only in their spacing are one group.
std::string command_words(const Process& process) {
  const std::string command = command_of(process);
  const std::vector<std::string_view> words = split_words(command);
  return words.empty() ? process.name : join({words.begin(), words.end()}, " ");
}

}  // namespace

Detail detail_to_group(GroupBy by) {
  return {.stacks = by == GroupBy::kContext,
          .threads = by == GroupBy::kProcess || by == GroupBy::kThread || by == GroupBy::kCommand,
          .cpus = by == GroupBy::kCpu,
          .processes = by == GroupBy::kCommand,
          .objects = by == GroupBy::kObject};
}

std::string_view program_name(const Image& application) {
  return application.in_kernel() ? "kernel threads" : image_name(application);
}

CountGroups::CountGroups(const Profile& profile, GroupBy by) : profile_(profile), by_(by) {
  if (by == GroupBy::kContext) {
    contexts_.emplace(profile);
  } else if (by == GroupBy::kProcess || by == GroupBy::kThread) {
    group_by_id();
  } else if (by == GroupBy::kObject) {
    group_by_object();
  } else if (active() && by != GroupBy::kCpu) {
    group_by_name();
  }
}

const char* CountGroups::title() const {
  constexpr const char* kTitles[] = {"",     "process", "thread",  "cpu",     "comm",  "cgroup",
                                     "host", "command", "context", "program", "object"};
  return kTitles[static_cast<int>(by_)];
}

GroupId CountGroups::of(const Count& count) const {
  if (!by_task_.empty()) return by_task_[count.task];
  if (!by_label_.empty()) return by_label_[count.label];
  if (contexts_) return contexts_->of(count);
  return by_ == GroupBy::kCpu ? count.cpu : 0;
}

std::string CountGroups::name(GroupId group) const {
  if (!active()) return {};
  if (contexts_) return contexts_->name(group);
  if (by_ == GroupBy::kCpu) return group == kAnyCpu ? "cpu:none" : fmt::format("cpu:{}", group);
  if (!names_.empty()) return names_[group].empty() ? "[unknown]" : names_[group];
  const Task& leader = task(group);
  const std::string& comm = profile_.strings[leader.comm];
  return by_ == GroupBy::kThread ? fmt::format("{} (tid:{})", comm, leader.tid)
                                 : fmt::format("{} (tgid:{})", comm, leader.pid);
}

std::string CountGroups::key(GroupId group) const {
  if (by_ != GroupBy::kProcess && by_ != GroupBy::kThread) return ":" + name(group);
  const Task& leader = task(group);
  return fmt::format("{}:{}:{}", leader.host, by_ == GroupBy::kThread ? leader.tid : leader.pid,
                     leader.process_start);
}

void CountGroups::group_by_id() {
  std::vector<std::uint64_t> weights(profile_.tasks.size());
  for (const Count& count : profile_.counts) weights[count.task] += count.weight;
  // A process is named by its main thread, if that ran under the same program.
  const auto outranks = [&](TaskId a, TaskId b) {
    const Task& left = profile_.tasks[a];
    const Task& right = profile_.tasks[b];
    if (left.application == right.application &&
        (left.tid == left.pid) != (right.tid == right.pid)) {
      return left.tid == left.pid;
    }
    return weights[a] > weights[b];
  };
  std::map<ProcessKey, GroupId> groups;
  for (TaskId id = 0; id < profile_.tasks.size(); ++id) {
    const Task& task = profile_.tasks[id];
    const ProcessKey key(task.host, by_ == GroupBy::kThread ? task.tid : task.pid,
                         task.process_start);
    const auto [at, fresh] = groups.try_emplace(key, leaders_.size());
    if (fresh) leaders_.push_back(id);
    if (outranks(id, leaders_[at->second])) leaders_[at->second] = id;
    by_task_.push_back(at->second);
  }
}

void CountGroups::group_by_name() {
  std::map<ProcessKey, const Process*> processes;
  for (const Process& process : profile_.processes) {
    processes[{process.host, process.pid, process.start}] = &process;
  }
  const auto name_of = [&](const Task& task) {
    if (by_ == GroupBy::kHost) return profile_.hosts.at(task.host).name;
    if (by_ == GroupBy::kProgram) return profile_.images[task.application].path;
    if (by_ == GroupBy::kCgroup) return profile_.strings[task.cgroup];
    const auto found = processes.find({task.host, task.pid, task.process_start});
    const bool by_command = by_ == GroupBy::kCommand && found != processes.end();
    const std::string command = by_command ? command_words(*found->second) : std::string();
    return command.empty() ? profile_.strings[task.comm] : command;
  };
  std::unordered_map<std::string, GroupId> groups;
  for (const Task& task : profile_.tasks) {
    const auto [at, fresh] = groups.try_emplace(name_of(task), names_.size());
    if (fresh) {
      names_.push_back(at->first);
      leaders_.push_back(by_task_.size());
    }
    by_task_.push_back(at->second);
  }
}

void CountGroups::group_by_object() {
  std::unordered_map<std::string, GroupId> groups;
  for (LabelId label = 0; label < profile_.labels.size(); ++label) {
    const auto [at, fresh] = groups.try_emplace(object_name(profile_, label), names_.size());
    if (fresh) names_.push_back(at->first);
    by_label_.push_back(at->second);
  }
}

FunctionId GroupSum::hottest() const {
  return std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

std::pair<std::map<GroupId, GroupSum>, GroupSum> sum_groups(const Functions& functions,
                                                            const CountGroups& groups,
                                                            const CountFilter& filter) {
  const Profile& profile = functions.profile();
  std::map<GroupId, GroupSum> sums;
  GroupSum all;
  for (const Count& count : profile.counts) {
    if (!filter(count)) continue;
    for (GroupSum* sum : {&sums[groups.of(count)], &all}) {
      sum->tally += Tally::of(count);
      sum->weights[functions.at(count.leaf)] += count.weight;
    }
  }
  for (const Count& count : profile.cpu_time) {
    const auto sum = sums.find(groups.of(count));
    if (sum != sums.end()) sum->second.cpu_time += busy_time(profile, count);
    all.cpu_time += busy_time(profile, count);
  }
  return {std::move(sums), std::move(all)};
}

}  // namespace oprof
