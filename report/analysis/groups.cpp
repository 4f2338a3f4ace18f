#include "report/analysis/groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "libop/base/error.h"
#include "libop/base/text.h"
#include "libop/model/cgroup_labels.h"
#include "libop/model/process_starts.h"
#include "report/analysis/functions.h"
#include "report/analysis/load.h"
#include "report/analysis/objects.h"
#include "report/analysis/process_tree.h"

namespace oprof {
namespace {

// Commands that differ only in their spacing are one group.
std::string command_words(const Process& process) {
  const std::string command = command_of(process);
  const std::vector<std::string_view> words = split_words(command);
  return words.empty() ? process.name : join({words.begin(), words.end()}, " ");
}

// A stack is named by its functions, innermost first, and a label with no value by its key.
std::string value_name(const Profile& profile, const Label& label) {
  if (!label.text.empty()) return label.text;
  std::vector<std::string> frames;
  profile.walk(label.stack, [&](LocationId frame) {
    const std::string& symbol = profile.symbols[profile.locations[frame].symbol].name;
    frames.push_back(symbol.empty() ? std::string(image_name(profile.image_at(frame)))
                                    : demangle_name_only(symbol));
  });
  return frames.empty() ? label.key : join(frames, " < ");
}

}  // namespace

std::optional<Grouping> parse_label_grouping(std::string_view word) {
  const std::size_t colon = word.find(':');
  if (!equals_ignoring_case(trim(word.substr(0, colon)), "label")) return std::nullopt;
  const std::string_view key = colon == std::string_view::npos ? "" : trim(word.substr(colon + 1));
  if (key.empty() || key.find_first_of("=,") != std::string_view::npos) {
    throw Error(fmt::format("--group-by does not take \"{}\"", word),
                "name one key, as in --group-by=label:role");
  }
  return Grouping(GroupBy::kLabel, std::string(key));
}

Detail detail_to_group(const Grouping& grouping) {
  const GroupBy by = grouping.by;
  const std::string_view key = grouping.label;
  const bool by_object = by == GroupBy::kObject || key == kObjectKey;
  return {.stacks = by == GroupBy::kContext || key == kWakerStackKey,
          .threads = by == GroupBy::kProcess || by == GroupBy::kThread || by == GroupBy::kCommand,
          .cpus = by == GroupBy::kCpu,
          .processes = by == GroupBy::kCommand,
          .objects = by_object,
          .causes = key == kWakerStackKey || key == kCpuHolderKey,
          .exact_objects = by_object,
          .hosts = by == GroupBy::kHost,
          .cgroups = by == GroupBy::kCgroup || key == kContainerKey || key == kPodKey,
          .label = key};
}

void require_label(const Profile& profile, const std::string& key) {
  std::set<std::string> keys;
  const auto note_keys = [&](const Labels& labels) {
    for (const Label& label : labels) keys.insert(label.key);
  };
  for (const Host& host : profile.hosts) note_keys(host.labels);
  for (const Labels& labels : profile.labels) note_keys(labels);
  for (const Task& task : profile.tasks) note_keys(cgroup_labels(profile.strings[task.cgroup]));
  if (keys.contains(key)) return;
  throw Error(fmt::format("no chosen sample has the label \"{}\"", key),
              keys.empty() ? "see oprof-spec(7) for where labels come from"
                           : "their labels are " + join({keys.begin(), keys.end()}, ", "));
}

std::string_view program_name(const Image& application) {
  return application.in_kernel() ? "kernel threads" : image_name(application);
}

CountGroups::CountGroups(const Profile& profile, const Grouping& grouping)
    : profile_(profile), by_(grouping.by), label_(grouping.label) {
  const GroupBy by = by_;
  if (by == GroupBy::kContext) {
    contexts_.emplace(profile);
  } else if (by == GroupBy::kProcess || by == GroupBy::kThread) {
    group_by_id();
  } else if (by == GroupBy::kObject) {
    group_by_object();
  } else if (by == GroupBy::kLabel) {
    group_by_label();
  } else if (active() && by != GroupBy::kCpu) {
    group_by_name();
  }
}

const char* CountGroups::title() const {
  constexpr const char* kTitles[] = {"",     "process", "thread",  "cpu",     "comm",  "cgroup",
                                     "host", "command", "context", "program", "object"};
  return by_ == GroupBy::kLabel ? label_.c_str() : kTitles[static_cast<int>(by_)];
}

GroupId CountGroups::of(const Count& count) const {
  if (by_ == GroupBy::kLabel && by_task_[count.task] == kUnlabelled) return by_label_[count.label];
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
    // By name among equals, so that the order of the tasks does not matter.
    return std::tie(weights[a], profile_.strings[left.comm]) >
           std::tie(weights[b], profile_.strings[right.comm]);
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

// Of labels with one key, the host's stands, and then the cgroup's.
void CountGroups::group_by_label() {
  names_ = {"[none]"};
  std::unordered_map<std::string, GroupId> groups;
  const auto group_of = [&](const Labels& labels) {
    const Label* label = find_label(labels, label_);
    if (label == nullptr) return kUnlabelled;
    const auto [at, fresh] = groups.try_emplace(value_name(profile_, *label), names_.size());
    if (fresh) names_.push_back(at->first);
    return at->second;
  };
  for (const Task& task : profile_.tasks) {
    const GroupId group = task.host < profile_.hosts.size()
                              ? group_of(profile_.hosts[task.host].labels)
                              : kUnlabelled;
    by_task_.push_back(
        group != kUnlabelled ? group : group_of(cgroup_labels(profile_.strings[task.cgroup])));
  }
  for (const Labels& labels : profile_.labels) by_label_.push_back(group_of(labels));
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
