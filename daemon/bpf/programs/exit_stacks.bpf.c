// Saves each thread's registers and the top of its stack, as it begins to exit.
#include "prelude.h"
// It uses the above.
#include "layouts.h"

enum { kSmallestPage = 4096 };

const volatile struct exit_stack_settings settings;
SHARED_ARRAY(slots, struct exit_slot);

// A read is all or nothing, so where the next page is not there, try the rest of this one.
static __always_inline __u64 copy_stack(struct exit_slot* slot, __u64 from) {
  if (bpf_probe_read_user(slot->stack, sizeof slot->stack, (void*)from) == 0)
    return sizeof slot->stack;
  __u64 rest = kSmallestPage - from % kSmallestPage;
  barrier_var(rest);  // Or the verifier sees the test made on another register.
  if (rest >= sizeof slot->stack) return 0;
  return bpf_probe_read_user(slot->stack, rest, (void*)from) == 0 ? rest : 0;
}

SEC("raw_tp/sched_process_exit")
int oprof_stacks(volatile __u64* arguments) {
  // The tracepoint got this argument when it was moved ahead of the freeing of memory. So a kernel
  // where we might read another process's stack refuses the program.
  (void)arguments[1];

  const __u64 ids = bpf_get_current_pid_tgid();
  struct exit_slot* slot = element(&slots, ids & settings.slot_mask);
  if (!slot || __sync_lock_test_and_set(&slot->being_written, 1) != 0) return 0;
  slot->pid_and_tid = ids;
  slot->time = bpf_ktime_get_ns();
  bpf_probe_read_kernel(slot->registers, settings.register_bytes,
                        (void*)bpf_task_pt_regs(bpf_get_current_task_btf()));
  slot->stack_bytes = copy_stack(slot, slot->registers[settings.stack_pointer]);
  __sync_lock_test_and_set(&slot->being_written, 0);
  return 0;
}
