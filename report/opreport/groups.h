#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "report/analysis/contexts.h"
#include "report/opreport/options.h"

namespace oprof {

using GroupId = std::uint32_t;

// The parts that --group-by cuts a profile into. With no grouping there is one, without a name.
class CountGroups {
 public:
  CountGroups(const Profile& profile, GroupBy by);

  [[nodiscard]] GroupBy by() const { return by_; }
  [[nodiscard]] bool active() const { return by_ != GroupBy::kNothing; }
  [[nodiscard]] const char* title() const;
  [[nodiscard]] GroupId of(const Count& count) const;
  [[nodiscard]] std::string name(GroupId group) const;  // Any bytes.
  // For threads and processes: the task that did most of the work.
  [[nodiscard]] const Task& task(GroupId group) const { return profile_.tasks[leaders_[group]]; }

 private:
  void group_by_id();
  void group_by_name();

  const Profile& profile_;
  GroupBy by_;
  std::optional<Contexts> contexts_;
  std::vector<GroupId> by_task_;
  std::vector<TaskId> leaders_;
  std::vector<std::string> names_;
};

}  // namespace oprof
