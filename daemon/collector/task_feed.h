#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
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
  // Null unless the target is the whole system.
  RingSet* doorbell() { return doorbell_.get(); }
  void set_enabled(bool enabled);

  // After each pass, with the number of task records that it had.
  void note_activity(std::size_t records);
  // When the doorbell's descriptors are readable.
  void answer_doorbell();
  // The doorbell's descriptors will announce the next record, so that nobody need look for it.
  [[nodiscard]] bool is_quiet() const { return quiet_; }

  // Call this before a pass's horizon is chosen, so that the pass holds these threads' forks...
  void gather_cpu_times();
  [[nodiscard]] BatchAccounts cpu_times() const {
    return {accounts_, accounting_ && accounting_->makes_corrections()};
  }
  // ...and this once the pass's `records` have been taken in.
  void deliver_cpu_times(const std::vector<RecordRef>& records, TaskTable& tasks);
  // After set_enabled(false), as late as may be: the last threads' times may yet be corrected.
  void close_accounts(TaskTable& tasks);

 private:
  void open_clocks(const RingScope& scope);
  void set_quiet(bool quiet);

  Target target_;
  std::unique_ptr<RingSet> records_;
  // Waking us for each record costs the kernel an interrupt, and looking for records costs an idle
  // machine ten wake-ups a second. So a second ring wakes us for the first, and is then muted.
  std::unique_ptr<RingSet> doorbell_;
  bool quiet_ = false;
  std::unique_ptr<ExitAccounting> accounting_;
  // Without that, inherited clocks report when their thread ends. The threads that were there
  // first have clocks of their own.
  std::unique_ptr<RingSet> clocks_;
  std::unordered_map<std::uint32_t, UniqueFd> first_clocks_;
  std::vector<ThreadAccount> accounts_;
};

}  // namespace oprof
