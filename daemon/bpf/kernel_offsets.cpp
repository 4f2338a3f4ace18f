#include "daemon/bpf/kernel_offsets.h"

#include "daemon/bpf/kernel_types.h"

namespace oprof {
namespace {

KernelOffsets read_kernel_offsets() {
  const KernelTypes types;
  const auto in_task = [&](std::initializer_list<std::string_view> members) {
    return types.offset_of("task_struct", members);
  };
  return {
    .task_cpu_time = in_task({"se", "sum_exec_runtime"}), .task_exit_code = in_task({"exit_code"}),
    .task_memory = in_task({"mm"}), .task_process_id = in_task({"tgid"}),
#if defined(__aarch64__)
    .task_thread_pointer = in_task({"thread", "uw", "tp_value"}),
#else
    .task_thread_pointer = in_task({"thread", "fsbase"}),
#endif
    .task_signal_stack = in_task({"sas_ss_sp"}), .task_signal_stack_size = in_task({"sas_ss_size"}),
    .memory_stack_start = types.offset_of("mm_struct", {"start_stack"}),
    .event_config2 = types.offset_of("perf_event", {"attr", "config2"}),
    .event_timer = types.offset_of("perf_event", {"hw", "hrtimer"}),
    .core_types =
        types.subset({"task_struct", "mm_struct", "vm_area_struct", "file", "inode", "pt_regs"})
  };
}

}  // namespace

const KernelOffsets& kernel_offsets() {
  static const KernelOffsets offsets = read_kernel_offsets();
  return offsets;
}

}  // namespace oprof
