// What a specification means, wherever the counts come from.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "libop/query/image_pattern.h"
#include "libop/query/process_table.h"
#include "libop/query/specification.h"

namespace oprof {

// The words that leave out some of what was recorded at a given time.
std::string narrowing_words(const Specification& specification);

class Criteria {
 public:
  // `specification` must outlive it.
  explicit Criteria(const Specification& specification);

  // Before any count is chosen, show it every image if it needs that, and for tree: every process.
  [[nodiscard]] bool needs_to_consider_images() const;
  void consider(const std::vector<Image>& images);
  void find_trees(const ProcessTable& processes);

  [[nodiscard]] const Specification& specification() const { return specification_; }
  // False if its name or its labels rule out all of its counts.
  [[nodiscard]] bool may_choose(const Host& host) const;
  // Whether choosing a count takes its CPU or its thread, which a summary lacks.
  [[nodiscard]] bool needs_threads_or_cpus() const;
  // Whether only some processes are chosen, by anything but tree:.
  [[nodiscard]] bool chooses_tasks() const;
  // By something that only their counts tell, and that chooses_memory() therefore cannot.
  [[nodiscard]] bool chooses_tasks_by_counts() const;
  [[nodiscard]] bool in_chosen_tree(HostId host, std::uint32_t pid, WallTime start) const;
  [[nodiscard]] bool chooses_memory(const ProcessMemory& process) const;

 private:
  friend class CountChooser;

  const Specification& specification_;
  std::vector<ImagePattern> images_, libraries_, excluded_images_, excluded_libraries_;
  std::set<ProcessKey> tree_members_;
};

// The criteria in one catalog's terms, worked out once per image, event, string and label.
class CountChooser {
 public:
  CountChooser(const Criteria& criteria, const Catalog& catalog);

  // Whose the next slices are.
  void use_host(HostId host, const Labels& labels);
  // Removes the slice's counts that are not chosen, by anything but their time and their event.
  void apply(Slice& slice);
  // The same for one count.
  bool chooses(const Count& count, const Task& task) { return allows(task) && allows(count, task); }
  // Never the clock that runs beside other events.
  [[nodiscard]] bool chooses_event(EventId event) const { return events_[event]; }
  [[nodiscard]] bool chooses_a_level() const;
  // An ordered event goes by its name and by its kind.
  [[nodiscard]] bool chooses_traced(std::string_view kind, const std::string& name) const;
  bool allows(const Task& task);
  // These two are for a task that is allowed.
  [[nodiscard]] bool chooses_place(const Task& task, std::uint32_t cpu, LocationId leaf) const;
  bool allows_labels(StringId cgroup, LabelId label);

 private:
  struct ImageVerdict {
    bool named = false;  // By image:.
    bool allowed_as_application = false;
    bool allowed_as_code = false;
  };
  // For each key of label:, whether its value is chosen; nothing where the key is absent.
  using LabelVerdicts = std::vector<std::optional<bool>>;

  bool allows(const Count& count, const Task& task);
  [[nodiscard]] LabelVerdicts judge(const Labels& labels) const;

  const Criteria& criteria_;
  const Specification& specification_;
  const Catalog& catalog_;
  HostId host_ = 0;
  bool any_code_ = false;
  std::vector<bool> events_;
  std::vector<ImageVerdict> images_;
  std::vector<std::optional<bool>> comms_, cgroups_;  // By StringId.
  LabelVerdicts host_labels_;
  std::vector<LabelVerdicts> cgroup_labels_, count_labels_;  // By StringId, and by LabelId.
};

}  // namespace oprof
