#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "libop/base/error.h"

namespace oprof {

// Where the running kernel keeps what the small programs read, in bytes. Every recording loads
// those, so the kernel's types are read once for all of them: that takes 7 ms or more.
struct KernelOffsets {
  using Offset = std::optional<std::uint32_t>;  // Nothing if the kernel does not say.

  Offset task_cpu_time, task_exit_code, task_memory, task_process_id;
  Offset task_thread_pointer, task_signal_stack, task_signal_stack_size;
  Offset memory_stack_start;
  Offset event_config2, event_timer;
  std::string core_types;  // BTF of a task, its memory, its files and its registers.
};

const KernelOffsets& kernel_offsets();

inline std::uint32_t known_offset(KernelOffsets::Offset offset) {
  if (!offset) throw Error("this kernel's structures are not known");
  return *offset;
}

}  // namespace oprof
