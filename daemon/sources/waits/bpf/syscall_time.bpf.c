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

#define KEY_SIZE __builtin_offsetof(struct wait_key, frames)
#include "threads.h"
// It uses the above.
#include "recorder.h"

enum { kHighestErrno = 4095 };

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

static __always_inline void describe_call(struct wait_report* wait, struct thread* thread,
                                          struct task_struct* task, __u64 since, __u64 now) {
  describe_thread(wait, thread, task);
  wait->key.subject = thread->state.number;
  wait->key.detail = thread->state.detail;
  set_times(wait, thread->began, since, now);
}

SEC("tp_btf/sys_exit")
int on_exit(__u64* arguments) {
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

  struct wait_report* wait = &recorder.scratch->record.waits[0];
  begin_update(&recorder);
  describe_call(wait, thread, task, since, now);
  const long result = thread->state.detail & kCallIs32Bit ? (int)arguments[1] : (long)arguments[1];
  if (result < 0 && result >= -kHighestErrno) wait->key.detail |= kCallFailed;
  account(&recorder, wait);
  end_update(&recorder);
  if (!is_chosen(&recorder)) return 0;

  recorder.scratch->record.kernel_frame_count = 0;
  if (recorder.control->stacks && has_room_for_stack(recorder.control)) {
    send_with_own_stack(recorder.control, recorder.scratch, task);
  } else {
    send_without_stack(recorder.control, recorder.scratch);
  }
  return 0;
}

// exit and exit_group never return, and like strace we count only the calls that do.
SEC("tp_btf/sched_process_exit")
int on_thread_exit(__u64* arguments) {
  struct thread* thread = find_thread((struct task_struct*)arguments[0]);
  if (thread) thread->since = 0;
  return 0;
}

SEC("tp_btf/task_newtask")
int always_fork(__u64* arguments) {
  follow_child((struct task_struct*)arguments[0]);
  return 0;
}

static __always_inline void start_thread(struct thread* thread, struct task_struct* task,
                                         __u64 now) {
  if (thread->began >= now) return;  // It has made a call since the hooks were attached.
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
