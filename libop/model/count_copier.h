#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "libop/model/catalog_builder.h"
#include "libop/model/slice.h"

namespace oprof {

// Copies counts from one catalog's slices into a table over another catalog, with the tasks and
// names that they use and no others.
class CountCopier {
 public:
  struct Options {
    HostId host = 0;
    bool threads = true;  // Else tasks lose their pid, tid and start, and so add up.
  };

  CountCopier(const Catalog& from, CatalogBuilder& to, CountTable& table, Options options)
      : names_(from, to), table_(table), options_(options) {}

  // The tasks that the next counts refer to. Call it again after restarting the table.
  void use_tasks(const std::vector<Task>& tasks) {
    tasks_ = &tasks;
    task_ids_.assign(tasks.size(), kNotCopied);
  }

  void add(const Count& count) { table_.add(with_new_ids(count)); }

  // Faster than one at a time, where the table outgrows the cache. It overwrites `counts`.
  void add_all(std::span<Count> counts) {
    for (std::size_t at = 0; at < counts.size(); at += kAtOnce) {
      const std::span<Count> some = counts.subspan(at, std::min(kAtOnce, counts.size() - at));
      names_.expect(some);
      for (Count& count : some) count = with_new_ids(count);
      table_.expect(some);
      for (const Count& count : some) table_.add(count);
    }
  }

  Count with_new_ids(Count count) {
    count.event = names_.event(count.event);
    count.task = task(count.task);
    count.leaf = names_.location(count.leaf);
    if (count.callers >= kStackRoots) count.callers = names_.stack(count.callers);
    if (count.label != kNoLabel) count.label = names_.label(count.label);
    return count;
  }

 private:
  static constexpr TaskId kNotCopied = ~TaskId{0};
  static constexpr std::size_t kAtOnce = 64;

  TaskId task(TaskId id) {
    if (task_ids_[id] != kNotCopied) return task_ids_[id];
    const Task& old = (*tasks_)[id];
    Task copy = options_.threads ? old : Task{};
    copy.host = options_.host;
    copy.application = names_.image(old.application);
    copy.comm = names_.string(old.comm);
    copy.cgroup = names_.string(old.cgroup);
    return task_ids_[id] = table_.task(copy);
  }

  CatalogCopier names_;
  CountTable& table_;
  Options options_;
  const std::vector<Task>* tasks_ = nullptr;
  std::vector<TaskId> task_ids_;
};

}  // namespace oprof
