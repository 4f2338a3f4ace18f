// What the programs that measure system calls have in common.
//
// The file that includes this defines a wait_state with a `number` and a `detail`.
#pragma once

enum { kHighestErrno = 4095 };

// A negated errno, or what the call gives.
static __always_inline long call_result(struct thread* thread, __u64 returned) {
  return thread->state.detail & kCallIs32Bit ? (int)returned : (long)returned;
}

static __always_inline bool is_errno(long result) { return result < 0 && result >= -kHighestErrno; }

static __always_inline void describe_call(struct wait_report* wait, struct thread* thread,
                                          struct task_struct* task, __u64 since, __u64 now) {
  describe_thread(wait, thread, task);
  wait->key.subject = thread->state.number;
  wait->key.detail = thread->state.detail;
  set_times(wait, thread->began, since, now);
}

// After the record has been accounted for.
static __always_inline void send_call(struct recorder* recorder, struct task_struct* task) {
  if (!is_chosen(recorder)) return;
  recorder->scratch->record.kernel_frame_count = 0;
  if (recorder->control->stacks && has_room_for_stack(recorder->control)) {
    send_with_own_stack(recorder->control, recorder->scratch, task);
  } else {
    send_without_stack(recorder->control, recorder->scratch);
  }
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
