// LOCK_WAIT: the time from finding a kernel lock taken to getting it.
#include "daemon/bpf/programs/kernel.h"
#include "shared.h"

struct wait_state {
  __u64 lock;  // 0 if this is not in use.
  __u64 began;
  __u64 flags;
  // Taken before the wait: after it the lock is held, and others would wait for us.
  __u64 frames[kKeyFrames];
};

#define KEY_SIZE sizeof(struct wait_key)
#include "threads.h"
// It uses the above.
#include "recorder.h"

enum { kNesting = 4 };  // Thread, softirq, interrupt and NMI.

// A wait that spins stays on its CPU, and may be an interrupt's. One that sleeps is its thread's.
struct spinning {
  struct wait_state waits[kNesting];
  __u64 recording;  // Our tables and ring have locks too.
};

struct {
  __uint(type, kPerCpuArrayMap);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct spinning));
} spinners SEC(".maps");

// The one for this lock, else a free one, else the oldest, whose end we must have missed.
static __always_inline struct wait_state* spin_slot(struct spinning* spinning, __u64 lock) {
  struct wait_state* oldest = &spinning->waits[0];
  for (int i = 0; i < kNesting; ++i) {
    struct wait_state* slot = &spinning->waits[i];
    if (slot->lock == lock) return slot;
    if (slot->began < oldest->began) oldest = slot;
  }
  return oldest;
}

SEC("tp_btf/contention_begin")
int on_begin(__u64* arguments) {
  const __u64 lock = arguments[0];
  const __u32 flags = arguments[1];
  struct task_struct* task = bpf_get_current_task_btf();
  struct spinning* spinning = array_item(&spinners, 0);
  struct wait_control* control = array_item(&controls, 0);
  if (!spinning || !control || spinning->recording) return 0;
  struct thread* thread = find_thread(task);
  if (!thread && !(control->whole_system && task->pid == 0)) return 0;

  struct wait_state* state;
  if ((flags & kLockSpins) && !(flags & kLockMutex)) {
    state = spin_slot(spinning, lock);
  } else {
    // A mutex begins once to spin, and again to sleep.
    if (!thread || thread->state.lock == lock) return 0;
    state = &thread->state;
  }
  state->lock = lock;
  state->flags = flags;
  state->began = bpf_ktime_get_ns();
  bpf_get_stack(arguments, state->frames, sizeof state->frames, 0);
  return 0;
}

static __always_inline __u64 lock_subject(struct wait_control* control, struct task_struct* task,
                                          __u64 lock) {
  if (lock >= control->static_begin && lock < control->static_end) return lock;
  struct mm_struct* memory = BPF_CORE_READ(task, mm);
  if (lock == (__u64)&memory->mmap_lock) return kMmapLock;
  struct sighand_struct* handlers = BPF_CORE_READ(task, sighand);
  return lock == (__u64)&handlers->siglock ? kSignalLock : kSomeLock;
}

static __always_inline void record_wait(void* arguments, struct thread* thread,
                                        struct task_struct* task, struct wait_state* state) {
  const __u64 now = bpf_ktime_get_ns();
  struct recorder recorder;
  if ((thread && !is_awake(thread, task)) || !find_recorder(&recorder)) return;
  struct wait_record* record = &recorder.scratch->record;
  struct wait_report* wait = &record->waits[0];
  begin_update(&recorder);
  if (thread) {
    describe_thread(wait, thread, task);
  } else {
    __builtin_memset(&wait->key, 0, sizeof wait->key);
    wait->key.cpu = bpf_get_smp_processor_id();
  }
  wait->key.subject = lock_subject(recorder.control, task, state->lock);
  wait->key.detail = state->flags;
  __builtin_memcpy(wait->key.frames, state->frames, sizeof state->frames);
  set_times(wait, state->began, state->began, now);
  account(&recorder, wait);
  end_update(&recorder);
  if (!is_chosen(&recorder)) return;

  if (recorder.control->stacks && has_room_for_stack(recorder.control)) {
    set_kernel_frames(recorder.scratch, bpf_get_stack(arguments, record->kernel_frames,
                                                      sizeof record->kernel_frames, 0));
    send_with_own_stack(recorder.control, recorder.scratch, task);
  } else {
    send_without_stack(recorder.control, recorder.scratch);
  }
}

SCRIPT_PROGRAM("tp_btf/contention_end", on_end) {
  const __u64 lock = arguments[0];
  struct task_struct* task = bpf_get_current_task_btf();
  struct spinning* spinning = array_item(&spinners, 0);
  struct wait_control* control = array_item(&controls, 0);
  if (!spinning || !control) return 0;
  struct thread* thread = find_thread(task);
  struct wait_state* state = spin_slot(spinning, lock);
  if (state->lock != lock) {
    if (!thread || thread->state.lock != lock) return 0;
    state = &thread->state;
  }
  // One that began before a pause has had its end already.
  if (state->began >= control->pass_time) {
    spinning->recording = 1;
    record_wait(arguments, thread, task, state);
    spinning->recording = 0;
  }
  state->lock = 0;
  state->began = 0;
  return 0;
}

SEC("tp_btf/task_newtask")
int always_fork(__u64* arguments) {
  follow_child((struct task_struct*)arguments[0]);
  return 0;
}

SEC("iter/task")
int pass(struct bpf_iter__task* context) {
  struct wait_control* control = array_item(&controls, 0);
  struct task_struct* task = context->task;
  if (!control || !task) return 0;
  if (control->pass == kAdoptPass) adopt(control, task);
  struct thread* thread = find_thread(task);
  if (thread && thread->state.began < control->pass_time) thread->state.lock = 0;
  return 0;
}
