#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "daemon/collector/config.h"
#include "daemon/recorder/batch.h"
#include "daemon/rings/ring_set.h"
#include "daemon/tasks/exit_accounting.h"
#include "daemon/tasks/exit_stacks.h"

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

  // Samples with stacks need those of the threads that are ending.
  void set_exit_stacks(bool wanted);
  // Readable when they need a drain(); -1 if there are none.
  [[nodiscard]] int exit_stacks_fd() const {
    return exit_stacks_ ? exit_stacks_->doorbell_fd() : -1;
  }

  // When the doorbell's descriptors are readable.
  void answer_doorbell();
  // The doorbell's descriptors will announce the next record, so that nobody need look for it.
  [[nodiscard]] bool is_quiet() const { return quiet_; }

  // Restarts the batch up to now, with the news since the last one.
  void drain(Batch& batch);
  // Once it has been recorded. `records` is how many drain() gave.
  void release(Batch& batch, std::size_t records);
  // Restarts the batch with the last CPU times. Call it after set_enabled(false), as late as may
  // be, since they may yet be corrected.
  void close_accounts(Batch& batch);

 private:
  void open_clocks(const RingScope& scope);
  void set_quiet(bool quiet);
  void read_accounts(Batch& batch);

  Target target_;
  std::unique_ptr<RingSet> records_;
  // Waking us for each record costs the kernel an interrupt, and looking for records costs an idle
  // machine ten wake-ups a second. So a second ring wakes us for the first, and is then muted.
  std::unique_ptr<RingSet> doorbell_;
  bool quiet_ = false;
  bool command_has_ended_ = false;
  std::unique_ptr<ExitAccounting> accounting_;
  // Without that, inherited clocks report when their thread ends. The threads that were there
  // first have clocks of their own.
  std::unique_ptr<RingSet> clocks_;
  std::unordered_map<std::uint32_t, UniqueFd> first_clocks_;
  std::unique_ptr<ExitStacks> exit_stacks_;
};

}  // namespace oprof
