#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "daemon/code/capture.h"
#include "daemon/recorder/heap_log.h"
#include "daemon/recorder/trace_batch.h"
#include "daemon/recorder/wait_detail.h"
#include "daemon/tasks/tracked_task.h"
#include "daemon/unwind/unwinder.h"

namespace oprof {

// Among the registers of user_register_mask().
std::uint64_t program_counter(std::span<const std::uint64_t> registers);
std::uint64_t stack_pointer(std::span<const std::uint64_t> registers);

// What a sample needs if /proc has yet to tell part of its task.
struct MissingTask {
  ProcessPointer process;
  std::uint64_t cgroup_id = 0;
  bool lacks_program = false;  // Its names and address space too, and not only its cgroup.
};

// A sample on its way from its ring to its count. Once the Tracker has given it its `space` and
// `task`, it can wait, or go to another thread.
struct Sample {
  RawSample raw;
  AddressSpace space;
  std::shared_ptr<TaskIdentity> task;
  std::uint32_t event = 0;
  std::uint32_t tid = 0;
  std::uint32_t cpu = kAnyCpu;
  std::uint64_t weight = 0;
  bool tells_time_only = false;  // It is the CPU clock's, and so in no total of samples.
  bool stack_was_dropped = false;
  bool stack_is_from_exit = false;
  std::unique_ptr<WaitDetail> wait;
  std::unique_ptr<HeapDetail> heap;
  std::unique_ptr<TraceRecord> traced;  // It only finds this event's stack.
  std::uint64_t introduces = 0;         // It only finds this task of the TraceSink.
  std::unique_ptr<Capture> capture;     // That of `raw`.
  std::unique_ptr<MissingTask> missing;
  std::unique_ptr<Frames> frames;  // In place of its stack, while only their names are awaited.
  std::unique_ptr<std::uint64_t[]> own_words;  // Null while `raw` points into a ring.

  [[nodiscard]] bool is_for_trace() const { return traced || introduces != 0; }
  [[nodiscard]] std::uint64_t samples() const {
    return wait ? wait->samples : tells_time_only || is_for_trace() ? 0 : 1;
  }
  [[nodiscard]] std::size_t stack_bytes() const;
  // Copies what `raw` points to. Without `keep_stack` the sample will have no user callers.
  void detach(bool keep_stack);
  [[nodiscard]] std::size_t held_bytes() const {
    return sizeof(Sample) + raw.callchain.size_bytes() + raw.registers.size_bytes() +
           raw.stack.size() + (capture ? capture->held_bytes() : 0);
  }
};

}  // namespace oprof
