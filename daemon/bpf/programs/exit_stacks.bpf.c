// Saves each thread's registers and the top of its stack, as it begins to exit.
#include "doorbell.h"
// It uses the above.
#include "layouts.h"

enum { kSmallestPage = 4096, kLargestCopy = sizeof(((struct exit_record*)0)->stack) };

const volatile struct exit_stack_settings settings;
SHARED_ARRAY(logs, struct exit_log);

// No frame lies above the program's arguments, nor above a thread's own data.
static __always_inline __u64 bytes_in_use(__u64 task, __u64 sp) {
  const __u64 memory = kernel_word(task + settings.task_memory);
  const __u64 to_arguments = kernel_word(memory + settings.memory_stack_start) + 64 - sp;
  const __u64 to_thread_data = kernel_word(task + settings.task_thread_pointer) - sp;
  const __u64 nearer = to_arguments < to_thread_data ? to_arguments : to_thread_data;
  return nearer < kLargestCopy ? nearer : kLargestCopy;
}

// A read is all or nothing, so where the next page is not there, try the rest of this one.
static __always_inline __u64 copy_stack(struct exit_record* record, __u64 from, __u64 size) {
  barrier_var(size);  // Or the verifier sees the test made on another register.
  if (size > kLargestCopy) return 0;
  if (bpf_probe_read_user(record->stack, size, (void*)from) == 0) return size;
  __u64 rest = kSmallestPage - from % kSmallestPage;
  barrier_var(rest);
  if (rest >= size || rest > kLargestCopy) return 0;
  return bpf_probe_read_user(record->stack, rest, (void*)from) == 0 ? rest : 0;
}

SEC("raw_tp/sched_process_exit")
int oprof_stacks(volatile __u64* arguments) {
  // The tracepoint got this argument when it was moved ahead of the freeing of memory. So a kernel
  // where we might read another process's stack refuses the program.
  (void)arguments[1];

  const __u64 ids = bpf_get_current_pid_tgid();
  struct exit_log* log = element(&logs, (__u32)ids % settings.logs);
  if (!log) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 registers = bpf_task_pt_regs(task);
  const __u64 sp = kernel_word(registers + settings.stack_pointer);
  const __u64 size = bytes_in_use(bpf_get_current_task(), sp);
  const __u64 room = (sizeof(struct exit_record) - kLargestCopy + size + 7) & ~7ULL;
  const __u64 position = __sync_fetch_and_add(&log->end, room);

  struct exit_record* record = (void*)&log->bytes[position & (kExitLogBytes - 8)];
  record->pid_and_tid = ids;
  record->time = bpf_ktime_get_ns();
  bpf_probe_read_kernel(record->registers, settings.register_bytes, (void*)registers);
  record->stack_bytes = copy_stack(record, sp, size);
  __sync_lock_test_and_set(&log->places[(__u32)ids / settings.logs % kExitLogPlaces], position);
  if (position >= log->wake_at) wake_daemon(&log->wake_at);
  return 0;
}
