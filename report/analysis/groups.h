#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "report/analysis/call_tree.h"
#include "report/analysis/contexts.h"

namespace oprof {

enum class GroupBy {
  kNothing,
  kProcess,
  kThread,
  kCpu,
  kComm,
  kCgroup,
  kHost,
  kCommand,
  kContext,
  kProgram,
  kObject,
  kLabel
};

struct Grouping {
  Grouping(GroupBy axis = GroupBy::kNothing, std::string key = {})
      : by(axis), label(std::move(key)) {}
  bool operator==(const Grouping&) const = default;

  GroupBy by;
  std::string label;  // The key, for kLabel.
};

// For "label:KEY"; nothing for a word that does not start so.
std::optional<Grouping> parse_label_grouping(std::string_view word);

// The axes that a profile must keep apart to be grouped so. It points into `grouping`.
Detail detail_to_group(const Grouping& grouping);
// Throws, naming the keys that there are, unless some host, cgroup or count has that label.
void require_label(const Profile& profile, const std::string& key);
// Its file name, or "kernel threads".
std::string_view program_name(const Image& application);

using GroupId = std::uint32_t;

// The parts that a profile is cut into. With no grouping there is one, without a name.
class CountGroups {
 public:
  CountGroups(const Profile& profile, const Grouping& grouping);

  [[nodiscard]] GroupBy by() const { return by_; }
  [[nodiscard]] bool active() const { return by_ != GroupBy::kNothing; }
  [[nodiscard]] const char* title() const;
  [[nodiscard]] GroupId of(const Count& count) const;
  [[nodiscard]] std::string name(GroupId group) const;  // Any bytes.
  // It means the same group in a profile of another time, which its id does not.
  [[nodiscard]] std::string key(GroupId group) const;
  // Of labels: the group of the counts that have none with the key.
  static constexpr GroupId kUnlabelled = 0;
  // Not for CPUs, contexts, objects and labels. For threads and processes, the one that did the
  // most work.
  [[nodiscard]] const Task& task(GroupId group) const { return profile_.tasks[leaders_[group]]; }

 private:
  void group_by_id();
  void group_by_name();
  void group_by_object();
  void group_by_label();

  const Profile& profile_;
  GroupBy by_;
  std::string label_;
  std::optional<Contexts> contexts_;
  std::vector<GroupId> by_task_;
  std::vector<GroupId> by_label_;
  std::vector<TaskId> leaders_;
  std::vector<std::string> names_;
};

struct GroupSum {
  Tally tally;
  Nanoseconds cpu_time = 0;  // It needs Detail::cpu_time.
  std::unordered_map<FunctionId, std::uint64_t> weights;

  [[nodiscard]] FunctionId hottest() const;
};

// The groups that have such counts, and the sum of everything.
std::pair<std::map<GroupId, GroupSum>, GroupSum> sum_groups(const Functions& functions,
                                                            const CountGroups& groups,
                                                            const CountFilter& filter);

}  // namespace oprof
