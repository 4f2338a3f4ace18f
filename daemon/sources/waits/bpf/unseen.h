// A kernel may pass a wake-up or a switch without running our program. These make up for that.
//
// The `struct wait_state` of the file that includes this has `blocked`, and `woken`, which is 0
// from when the thread gets a CPU until its next wake-up.
#pragma once

// For a thread that has a CPU again. If so, all of its wait counts as blocked.
static __always_inline bool missed_wake_up(struct thread* thread) {
  return thread->state.blocked && thread->state.woken == 0;
}

static __always_inline void note_cpu_time(struct thread* thread, struct task_struct* task) {
  thread->cpu_time = task->se.sum_exec_runtime;
}

// When a thread that is leaving a CPU got it, if that was not seen.
static __always_inline __u64 missed_arrival(struct thread* thread, struct task_struct* task,
                                            __u64 now) {
  const __u64 ran = task->se.sum_exec_runtime - thread->cpu_time;
  const __u64 arrival = ran < now - thread->began ? now - ran : thread->began;
  return arrival < thread->state.woken && thread->state.blocked ? thread->state.woken : arrival;
}
