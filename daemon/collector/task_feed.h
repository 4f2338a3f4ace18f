#pragma once

#include <memory>
#include <vector>

#include "daemon/collector/config.h"
#include "daemon/rings/ring_set.h"
#include "daemon/tasks/exit_accounting.h"
#include "daemon/tasks/task_table.h"

namespace oprof {

// The kernel's news of tasks: fork, exec, mmap and exit records, and the CPU time of threads that
// end. They have rings of their own, so that a burst of samples cannot push them out.
class TaskFeed {
 public:
  TaskFeed(const Target& target, const RingScope& scope);

  RingSet& rings() { return *records_; }
  void set_enabled(bool enabled);

  // Call this before a pass's horizon is chosen, so that the pass holds these threads' forks...
  void gather_cpu_times();
  // ...and this once the pass's `records` have been taken in.
  void deliver_cpu_times(const std::vector<RecordRef>& records, TaskTable& tasks);

 private:
  void open_clocks(const RingScope& scope);

  Target target_;
  std::unique_ptr<RingSet> records_;
  std::unique_ptr<ExitAccounting> accounting_;
  // Without that, inherited clocks report when their thread ends. The first thread's is its own.
  std::unique_ptr<RingSet> clocks_;
  UniqueFd first_clock_;
  std::vector<ThreadAccount> accounts_;
};

}  // namespace oprof
