// SYSCALL_TIME: the time from entering a system call to leaving it.
#include "daemon/bpf/programs/kernel.h"
#include "shared.h"

struct wait_state {
  __u32 number;
  __u32 detail;
  // Whether it has left the kernel since we began to follow it. Until then, a return without an
  // entry is from a call that began before, or a new thread's return from its parent's clone.
  __u32 has_returned;
  __u32 unused;
};

#define KEY_SIZE __builtin_offsetof(struct wait_key, object)
#include "threads.h"
// It uses the above.
#include "recorder.h"
// And this uses that.
#include "calls.h"

static __always_inline __u64 begin_call(struct thread* thread, struct task_struct* task,
                                        __u32 number) {
  thread->state.number = number;
  thread->state.detail = IN_32_BIT_SYSCALL(task) ? kCallIs32Bit : 0;
  thread->began = bpf_ktime_get_ns();
  return thread->began;
}

SEC("tp_btf/sys_enter")
int on_enter(__u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = find_thread(task);
  if (!thread) return 0;
  const __u64 now = begin_call(thread, task, arguments[1]);
  barrier();
  thread->since = now;
  return 0;
}

SCRIPT_PROGRAM("tp_btf/sys_exit", on_exit) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = find_thread(task);
  if (!thread) return 0;
  __u64 since = __sync_lock_test_and_set(&thread->since, 0);
  if (since == 0 && thread->state.has_returned) {
    // A call that seccomp refuses has no entry.
    since = begin_call(thread, task, SYSCALL_NUMBER((struct pt_regs*)arguments[0]));
  }
  const __u64 now = bpf_ktime_get_ns();
  thread->state.has_returned = 1;
  struct recorder recorder;
  if (!is_awake(thread, task) || since == 0 || !find_recorder(&recorder)) return 0;
  if (!is_measured(recorder.control, since)) return 0;

  struct wait_report* wait = &recorder.scratch->record.waits[0];
  begin_update(&recorder);
  describe_call(wait, thread, task, since, now);
  if (is_errno(call_result(thread, arguments[1]))) wait->key.detail |= kCallFailed;
  account(&recorder, wait);
  end_update(&recorder);
  send_call(&recorder, task);
  return 0;
}

static __always_inline void start_thread(struct wait_control* control, struct thread* thread,
                                         struct task_struct* task) {
  if (thread->began >= control->start_time)
    return;  // It has made a call since the hooks were attached.
  thread->since = 0;
  thread->state.has_returned = 0;
}

static __always_inline bool describe_unfinished(struct wait_control* control,
                                                struct scratch* scratch, struct thread* thread,
                                                struct task_struct* task, __u64 since) {
  struct wait_report* wait = &scratch->record.waits[0];
  describe_call(wait, thread, task, since, control->pass_time);
  wait->key.cpu = ~0U;
  wait->role = kUnfinishedWait;
  return wait->key.user_ip != 0;
}

#include "sweep.h"
