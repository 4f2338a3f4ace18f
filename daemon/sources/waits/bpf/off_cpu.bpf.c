// OFF_CPU: the time from leaving a CPU to being woken, and from then to running again.
#include "daemon/bpf/programs/kernel.h"
#include "quota.h"
#include "shared.h"

struct wait_state {
  __u64 woken;
  __u64 object;
  __u64 user_ip;
  struct eventpoll* poller;  // If it waits in one, which then tells what it waited for.
  struct quota_mark quota;
  __u32 luck;
  __u32 blocked;  // Else it was preempted, and is runnable from the start.
  __u32 cpu;
  __u32 is_new;  // It has yet to run.
  __u32 waker_kind;
  __u32 waker_tid;
  char waker[kNameSize];
};

#define KEY_SIZE __builtin_offsetof(struct wait_key, frames)
#include "threads.h"
// It uses the above.
#include "recorder.h"
// And these use that.
#include "cpu_turns.h"
#include "objects.h"
#include "unseen.h"

// A wake-up from an interrupt is not the doing of the thread that was interrupted.
struct cpu_context {
  const char* interrupt;
  __u32 in_timer;
  __u32 softirq;  // Its number plus one.
  // A packet to this machine itself is received in a softirq, but on behalf of its sender.
  __u32 sent_local_packet;
  __u32 unused;
  __u64 resuming;  // The task whose record lacks only its user stack.
};

struct {
  __uint(type, kPerCpuArrayMap);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct cpu_context));
} contexts SEC(".maps");

enum { kReceiveSoftirq = 3, kSleepingStates = 3 };

#define TRACK_CONTEXT(tracepoint, change)                   \
  SEC("tp_btf/" #tracepoint)                                \
  int maybe_##tracepoint(__u64* arguments) {                \
    struct cpu_context* context = array_item(&contexts, 0); \
    if (context) change;                                    \
    return 0;                                               \
  }

static __always_inline void leave_softirq(struct cpu_context* context) {
  if (context->softirq == kReceiveSoftirq + 1) context->sent_local_packet = 0;
  context->softirq = 0;
}

TRACK_CONTEXT(hrtimer_expire_exit, context->in_timer = 0)
TRACK_CONTEXT(hrtimer_expire_entry, context->in_timer = 1)
TRACK_CONTEXT(irq_handler_exit, context->interrupt = 0)
TRACK_CONTEXT(irq_handler_entry, bpf_core_read(&context->interrupt, sizeof context->interrupt,
                                               &((struct irqaction*)arguments[1])->name))
TRACK_CONTEXT(softirq_exit, leave_softirq(context))
TRACK_CONTEXT(softirq_entry, context->softirq = arguments[0] + 1)
TRACK_CONTEXT(netif_rx, context->sent_local_packet |= !context->interrupt && !context->softirq)

// Only if the wait that it ends is likely to get a stack of its own, which it then uses the same
// luck for.
static __always_inline void send_waker_stack(struct thread* sleeper, struct task_struct* current) {
  struct recorder recorder;
  struct thread* waker = find_thread(current);
  if (!waker || !find_recorder(&recorder) || !is_awake(waker, current)) return;
  struct wait_control* control = recorder.control;
  struct wait_cpu* cpu = array_item(&cpus, sleeper->state.cpu) ?: recorder.cpu;
  const __u64 now = sleeper->state.woken;
  sleeper->state.luck = bpf_get_prandom_u32();
  if (cpu->spare_stacks == 0 && now < cpu->window_end &&
      !is_lucky(sleeper->state.luck, now - sleeper->began, period_of(control, cpu))) {
    return;
  }
  struct wait_record* record = &recorder.scratch->record;
  describe_thread(&record->waits[0], waker, current);
  if (record->waits[0].key.user_ip == 0 || !has_room_for_stack(control)) return;
  record->waits[0].key.waker_tid = sleeper->tid;
  record->waits[0].end = now;
  record->waits[0].role = kWaker;
  record->waits[1].role = kNoWait;
  record->kernel_frame_count = 0;
  send_with_own_stack(control, recorder.scratch, current);
}

SCRIPT_PROGRAM("tp_btf/sched_waking", on_waking) {
  struct thread* thread = find_thread((struct task_struct*)arguments[0]);
  if (!thread) return 0;
  struct cpu_context* context = array_item(&contexts, 0);
  struct wait_control* control = array_item(&controls, 0);
  if (!context || !control) return 0;
  struct wait_state* state = &thread->state;
  struct task_struct* current = bpf_get_current_task_btf();
  __builtin_memset(state->waker, 0, sizeof state->waker);
  state->waker_tid = 0;
  if (context->in_timer) {
    state->waker_kind = kWokenByTimer;
  } else if (context->interrupt) {
    state->waker_kind = kWokenByInterrupt;
    bpf_probe_read_kernel_str(state->waker, sizeof state->waker, context->interrupt);
  } else if (context->softirq &&
             !(context->softirq == kReceiveSoftirq + 1 && context->sent_local_packet)) {
    state->waker_kind = kWokenBySoftirq + context->softirq - 1;
  } else if (current->pid == 0) {
    state->waker_kind = kWokenByInterrupt;
  } else {
    state->waker_kind = kWokenByThread;
    state->waker_tid = visible_id(control, current);
    bpf_get_current_comm(state->waker, sizeof state->waker);
  }
  state->woken = bpf_ktime_get_ns();
  mark_quota(&state->quota, (struct task_struct*)arguments[0]);
  // While a thread resumes, the scratch record is in use.
  if (state->waker_kind == kWokenByThread && control->stacks && thread->since != 0 &&
      !context->resuming) {
    send_waker_stack(thread, current);
  }
  return 0;
}

// What a sleeping thread waits for. `from_outside` is whether another thread runs this.
static __always_inline void find_object(struct wait_control* control, struct wait_state* state,
                                        struct task_struct* task, const bool from_outside) {
  // It is negative in a page fault.
  const int number = user_ip_of(task) ? SYSCALL_NUMBER(user_registers(task)) : -1;
  if (number < 0 || !(task->__state & kSleepingStates)) return;
  struct call call;
  read_call(&call, control, task, number);
  struct namer* namer =
      begin_name(control, from_outside ? control->sweep_slot : bpf_get_smp_processor_id());
  __u64 object = 0;
  if (call.rule == kOnFutex) {
    object = call.arguments[0] << 8 >> 8;  // Arm keeps tags in the top byte.
  } else if (call.rule == kOnEpoll) {
    struct file* file = file_of(task, call.arguments[0]);
    state->poller = BPF_CORE_READ(file, private_data);
  } else if (call.rule == kOnPolledFiles && (__u32)call.arguments[1] == 1) {
    int descriptor = -1;
    const void* first = (void*)call.arguments[0];
    const bool unread =
        from_outside ? memory_is_busy(task) ||
                           bpf_copy_from_user_task(&descriptor, sizeof descriptor, first, task, 0)
                     : bpf_probe_read_user(&descriptor, sizeof descriptor, first);
    if (!unread) object = name_file(namer, file_of(task, descriptor));
  } else if (call.rule >= kOnFile && (!from_outside || call.rule < kConnects)) {
    object = name_io_object(namer, task, &call);
  }
  state->object = object ?: call_as_object(&call);
}

static __always_inline void begin_wait(struct thread* thread, struct task_struct* task,
                                       bool blocked, __u64 now) {
  note_cpu_time(thread, task);
  thread->state.user_ip = user_ip_of(task);
  thread->state.object = 0;
  thread->state.poller = 0;
  thread->state.luck = 0;
  thread->state.blocked = blocked;
  if (!blocked) mark_quota(&thread->state.quota, task);
  thread->state.is_new = 0;
  thread->state.cpu = bpf_get_smp_processor_id();
  thread->began = now;
  barrier();
  thread->since = now;
}

// Being blocked goes in the first place of the record, and being runnable in the second.
static __always_inline void describe_waits(struct wait_record* record, struct thread* thread,
                                           struct task_struct* task, __u64 since, __u64 woken,
                                           __u64 now) {
  struct wait_report* blocked = &record->waits[0];
  struct wait_report* runnable = &record->waits[1];
  describe_thread(blocked, thread, task);
  __builtin_memcpy(&runnable->key, &blocked->key, KEY_SIZE);
  runnable->key.subject = kOffCpuRunnable;
  blocked->key.cpu = thread->state.cpu;
  blocked->key.object = thread->state.object;
  set_times(blocked, thread->began, since, woken);
  set_times(runnable, woken, since, now);
}

static __always_inline void name_waker(struct wait_key* key, struct wait_state* state) {
  key->detail = state->waker_kind;
  key->waker_tid = state->waker_tid;
  __builtin_memcpy(key->waker, state->waker, sizeof key->waker);
}

// For a wait that is over: when the thread stopped being blocked.
static __always_inline __u64 take_wake_up(struct thread* thread, __u64 now) {
  struct wait_state* state = &thread->state;
  __u64 woken = state->blocked ? state->woken : 0;
  if (missed_wake_up(thread)) {
    woken = now;
    state->waker_kind = kWokenUnseen;
  }
  state->woken = 0;
  // A wake-up may come while its thread is still on the way off the CPU.
  return woken < thread->began ? thread->began : woken;
}

static __always_inline void take_kernel_frames(struct scratch* scratch, struct thread* thread,
                                               struct task_struct* task) {
  set_kernel_frames(scratch, bpf_get_task_stack(task, scratch->record.kernel_frames,
                                                sizeof scratch->record.kernel_frames, 0));
  // A new thread's frame is the very start of a function, where the others follow a call.
  scratch->record.kernel_frames[0] += thread->state.is_new;
}

static __always_inline void end_wait(struct recorder* recorder, struct cpu_context* context,
                                     struct thread* thread, struct task_struct* task, __u64 now) {
  const __u64 since = __sync_lock_test_and_set(&thread->since, 0);
  const __u64 woken = take_wake_up(thread, now);
  if (!is_measured(recorder->control, since) || !is_awake(thread, task)) return;

  struct scratch* scratch = recorder->scratch;
  struct wait_record* record = &scratch->record;
  const __u32 cpu = bpf_get_smp_processor_id();
  if (thread->state.poller) {
    struct file* ready = first_ready_file(thread->state.poller);
    thread->state.object =
        name_file(begin_name(recorder->control, cpu), ready) ?: thread->state.object;
  }
  begin_update(recorder);
  describe_waits(record, thread, task, since, woken, now);
  name_cpu_holder(recorder->control, &record->waits[1], cpu,
                  woken + throttled_since(&thread->state.quota));
  if (woken > thread->began) {
    name_waker(&record->waits[0].key, &thread->state);
    recorder->luck = thread->state.luck;
    account(recorder, &record->waits[0]);
    recorder->luck = 0;
  }
  account(recorder, &record->waits[1]);
  end_update(recorder);
  if (!is_chosen(recorder)) return;

  struct wait_control* control = recorder->control;
  const bool in_user = record->waits[0].key.user_ip != 0;
  if ((in_user && !control->stacks) || !has_room_for_stack(control)) {
    send_without_stack(control, scratch);
    return;
  }
  take_kernel_frames(scratch, thread, task);
  if (in_user) save_registers(scratch, task);
  if (in_user && control->has_resume_hook) {
    context->resuming = (__u64)task;
  } else {
    send(control, scratch, sizeof *record);
  }
}

// The thread has run since, so that only the place of its wait is left of its stack.
static __always_inline void end_missed_wait(struct recorder* recorder, struct thread* thread,
                                            struct task_struct* task, __u64 now) {
  const __u64 since = __sync_lock_test_and_set(&thread->since, 0);
  const __u64 arrival = missed_arrival(thread, task, now);
  const __u64 woken = take_wake_up(thread, arrival);
  if (!is_measured(recorder->control, since) || thread->dormant) return;
  const __u64 place = task->self_exec_id == thread->exec_id ? thread->state.user_ip : 0;
  struct wait_record* record = &recorder->scratch->record;
  describe_waits(record, thread, task, since, woken, arrival);
  name_waker(&record->waits[0].key, &thread->state);
  for (int i = 0; i < 2; ++i) {
    record->waits[i].key.user_ip = place;
    record->waits[i].role = record->waits[i].longest ? kWholeWait : kNoWait;
  }
  send_without_stack(recorder->control, recorder->scratch);
}

static __noinline void leave_cpu(struct recorder* recorder, struct thread* thread,
                                 struct task_struct* task, bool preempted, __u64 now) {
  if (thread->since != 0) end_missed_wait(recorder, thread, task, now);
  const __u32 state = task->__state;
  if (!preempted && (state & kTaskDeadState)) {
    thread->since = 0;
    return;
  }
  begin_wait(thread, task, !preempted && state != 0, now);
  if (!preempted) find_object(recorder->control, &thread->state, task, 0);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64* arguments) {
  const bool preempted = arguments[0];
  struct task_struct* previous = (struct task_struct*)arguments[1];
  struct task_struct* next = (struct task_struct*)arguments[2];
  struct cpu_context* context = array_item(&contexts, 0);
  struct recorder recorder;
  if (!context || !find_recorder(&recorder)) return 0;
  if (context->resuming) send(recorder.control, recorder.scratch, sizeof(struct wait_record));
  __builtin_memset(context, 0, sizeof *context);

  const __u64 now = bpf_ktime_get_ns();
  struct turns* of_cpu = array_item(&turns, bpf_get_smp_processor_id());
  if (!of_cpu) return 0;
  // The turns from before we began, or from before a pause, do not lead up to now.
  if (turn_before(of_cpu, 0)->since < recorder.control->start_time) {
    begin_turn(recorder.control, of_cpu, previous, recorder.control->start_time);
  }
  struct thread* leaving = previous->pid ? find_thread(previous) : 0;
  if (leaving) leave_cpu(&recorder, leaving, previous, preempted, now);
  struct thread* arriving = next->pid ? find_thread(next) : 0;
  if (arriving) end_wait(&recorder, context, arriving, next, now);
  begin_turn(recorder.control, of_cpu, next, now);
  return 0;
}

// The length of a wait is known only at the switch back, where the thread's memory is not yet
// mapped. So the copy of its stack is left to one of two hooks just after the switch.
static __always_inline int resume(void) {
  struct cpu_context* context = array_item(&contexts, 0);
  if (!context || context->resuming != bpf_get_current_task()) return 0;
  struct recorder recorder;
  if (!find_recorder(&recorder)) return 0;
  send(recorder.control, recorder.scratch,
       sizeof(struct wait_record) +
           copy_user_state(recorder.scratch, bpf_get_current_task_btf(), kWaitingThread));
  context->resuming = 0;
  return 0;
}

SCRIPT_PROGRAM("tp_btf/sched_exit_tp", maybe_resume) { return resume(); }

SCRIPT_PROGRAM("kprobe", resume_probe) { return resume(); }

SEC("tp_btf/task_newtask")
int always_fork(__u64* arguments) {
  struct task_struct* task = (struct task_struct*)arguments[0];
  struct thread* thread = follow_child(task);
  if (!thread) return 0;
  begin_wait(thread, task, 0, bpf_ktime_get_ns());
  thread->state.is_new = 1;
  return 0;
}

static __always_inline void start_thread(struct wait_control* control, struct thread* thread,
                                         struct task_struct* task) {
  const __u64 now = control->start_time;
  if (thread->began >= now) return;  // It has left a CPU since the hooks were attached.
  if (task->exit_state || is_on_cpu(task)) {
    thread->since = 0;
  } else {
    begin_wait(thread, task, task->__state != 0, now);
    thread->state.cpu = ~0U;
    find_object(control, &thread->state, task, 1);
  }
}

static __always_inline bool describe_unfinished(struct wait_control* control,
                                                struct scratch* scratch, struct thread* thread,
                                                struct task_struct* task, __u64 since) {
  if (is_on_cpu(task)) return 0;
  const __u64 now = control->pass_time;
  const __u64 began = thread->began;
  __u64 woken = thread->state.woken;
  const bool was_woken = thread->state.blocked && woken > began;
  if (!was_woken) woken = thread->state.blocked && task->__state != 0 ? now : began;
  if (woken > now) woken = now;

  struct wait_record* record = &scratch->record;
  describe_waits(record, thread, task, since, woken, now);
  record->waits[1].key.cpu = thread->state.cpu;
  if (bpf_core_field_exists(task->thread_info.cpu)) {
    const struct quota_mark* quota = &thread->state.quota;
    name_cpu_holder(control, &record->waits[1], task->thread_info.cpu,
                    is_throttled(quota) ? now : woken + throttled_since(quota));
  }
  if (was_woken) {
    name_waker(&record->waits[0].key, &thread->state);
  } else if (began <= control->previous_pass_time) {
    record->waits[0].key.subject = kOffCpuParked;
  }
  for (int i = 0; i < 2; ++i) {
    if (record->waits[i].weight) record->waits[i].role = kUnfinishedWait;
  }
  if (control->stacks || record->waits[0].key.user_ip == 0)
    take_kernel_frames(scratch, thread, task);
  return 1;
}

#include "sweep.h"
