#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "daemon/tasks/task_table.h"
#include "daemon/unwind/unwinder.h"

namespace oprof {

// What only a wait has.
struct WaitDetail {
  std::uint64_t samples = 0;
  std::uint64_t longest = 0;
  Nanoseconds span = 0;
  std::string subject;
  std::string peer;
  bool failed = false;
  bool has_place = true;  // False for a total.
};

// A sample on its way from its ring to its count. It needs nothing more from the task table, so
// it can wait, or go to another thread.
struct Job {
  RawSample raw;
  AddressSpace space;
  std::shared_ptr<TaskIdentity> task;
  std::uint32_t event = 0;
  std::uint32_t cpu = kAnyCpu;
  std::uint64_t weight = 0;
  bool tells_time_only = false;  // It is the CPU clock's, and so in no total of samples.
  bool stack_was_dropped = false;
  bool stack_is_from_exit = false;
  std::unique_ptr<WaitDetail> wait;
  std::unique_ptr<std::uint64_t[]> own_words;  // Null while `raw` points into a ring.

  [[nodiscard]] std::uint64_t samples() const {
    return wait ? wait->samples : tells_time_only ? 0 : 1;
  }
  // Copies what `raw` points to. Without `keep_stack` the sample will have no user callers.
  void detach(bool keep_stack);
  [[nodiscard]] std::size_t held_bytes() const {
    return sizeof(Job) + raw.callchain.size_bytes() + raw.registers.size_bytes() + raw.stack.size();
  }
};

}  // namespace oprof
