// --trace and IRQ_TIME. Each event goes through the ring as it ends, in a few words. A long one is
// followed by its thread's stack, sent as a wait's is.
#include "daemon/bpf/programs/kernel.h"
#include "daemon/sources/waits/bpf/shared.h"
#include "records.h"

// A thread's `began` is when it last got or left a CPU.
struct wait_state {
  __u64 call_began;  // 0 outside a system call.
  __u64 woken;
  __u32 call;
  __u32 call_flags;
  // Until it has left the kernel once, a return without an entry is a new thread's from clone.
  __u32 has_returned;
  __u32 is_running;
  __u32 blocked;  // Else it was preempted, and is runnable from the start.
  __u32 cpu;
  __u32 is_new;
  __u32 ran_later;  // The rest stays as it was when the trace stopped, but its stack does not.
};

#define KEY_SIZE __builtin_offsetof(struct wait_key, object)
#include "daemon/sources/waits/bpf/threads.h"
// It uses the above.
#include "daemon/sources/waits/bpf/recorder.h"
#include "daemon/sources/waits/bpf/unseen.h"

struct task_struct___exiting {
  int exit_code;
} __attribute__((preserve_access_index));

SHARED_ARRAY(trace_controls, struct trace_control);

static __always_inline bool is_on(void) {
  struct trace_control* trace = array_item(&trace_controls, 0);
  return trace && trace->is_on;
}

static __always_inline void emit(struct traced_event* event, const __u64 size) {
  struct trace_control* trace = array_item(&trace_controls, 0);
  struct wait_control* control = array_item(&controls, 0);
  if (!trace || !control) return;
  // A wake-up costs an interrupt, so there is one for each time that the ring starts to fill.
  const bool wakes = !trace->daemon_is_woken &&
                     bpf_ringbuf_query(&ring, kRingUsedBytes) >= control->ring_size / 16;
  if (wakes) trace->daemon_is_woken = 1;
  if (!bpf_ringbuf_output(&ring, event, size, wakes ? kRingForceWakeup : kRingNoWakeup)) return;
  if (trace->first_lost == 0) trace->first_lost = event->end;
  trace->last_lost = event->end;
  // One record of time off the CPU is two events.
  __sync_fetch_and_add(&trace->lost, event->kind == kTracedOffCpu && event->value != 0 ? 2 : 1);
  if (event->kind >= kTracedIrq && event->kind <= kTracedSoftirq) {
    __sync_fetch_and_add(&trace->lost_interrupts, 1);
  }
}

#include "interrupts.h"

static __always_inline struct traced_event event_of(struct thread* thread, __u8 kind, __u64 began,
                                                    __u64 now) {
  struct wait_control* control = array_item(&controls, 0);
  return (struct traced_event){
      .end = now,
      .duration = now > began ? now - began : 0,
      .pid = thread->pid,
      .tid = thread->tid,
      .cpu = bpf_get_smp_processor_id(),
      .kind = kind,
      .flags = control && began == control->start_time ? kBeganEarlier : 0};
}

static __always_inline struct traced_event call_of(struct thread* thread, __u64 began, __u64 now) {
  struct traced_event event = event_of(thread, kTracedSyscall, began, now);
  event.number = thread->state.call;
  event.flags |= thread->state.call_flags;
  return event;
}

// What it has been doing since `began`.
static __always_inline struct traced_event state_of(struct thread* thread, __u64 now) {
  struct wait_state* state = &thread->state;
  struct traced_event event =
      event_of(thread, state->is_running ? kTracedRunning : kTracedOffCpu, thread->began, now);
  event.number = state->cpu;
  // A wake-up may come while its thread is still on the way off the CPU.
  if (!state->is_running && state->blocked && state->woken > thread->began) {
    event.value = state->woken - thread->began;
  }
  return event;
}

static __always_inline bool gets_stack(struct wait_control* control, struct traced_event* event) {
  if (event->duration < kLongEventTime || !control->stacks || !has_room_for_stack(control))
    return 0;
  event->flags |= kStackFollows;
  return 1;
}

static __always_inline void begin_stack(struct scratch* scratch, struct thread* thread,
                                        struct task_struct* task, __u64 now) {
  struct wait_record* record = &scratch->record;
  describe_thread(&record->waits[0], thread, task);
  record->waits[0].end = now;
  record->waits[0].role = kWholeWait;
  record->waits[1].role = kNoWait;
  record->kernel_frame_count = 0;
  record->script_bytes = 0;
}

static __always_inline void take_kernel_frames(struct scratch* scratch, struct thread* thread,
                                               struct task_struct* task) {
  set_kernel_frames(scratch, bpf_get_task_stack(task, scratch->record.kernel_frames,
                                                sizeof scratch->record.kernel_frames, 0));
  // A new thread's frame is the very start of a function, where the others follow a call.
  scratch->record.kernel_frames[0] += thread->state.is_new;
}

static __always_inline void begin_call(struct thread* thread, struct task_struct* task,
                                       __u32 number, __u64 now) {
  thread->state.call = number;
  thread->state.call_flags = IN_32_BIT_SYSCALL(task) ? kIs32BitCall : 0;
  thread->state.call_began = now;
}

SEC("tp_btf/sys_enter")
int on_thread_call(__u64* arguments) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = find_thread(task);
  if (thread && is_on()) begin_call(thread, task, arguments[1], bpf_ktime_get_ns());
  return 0;
}

SCRIPT_PROGRAM("tp_btf/sys_exit", on_thread_return) {
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = find_thread(task);
  if (!thread || !is_on()) return 0;
  const __u64 now = bpf_ktime_get_ns();
  if (thread->state.call_began == 0 && thread->state.has_returned) {
    // A call that seccomp refuses has no entry.
    begin_call(thread, task, SYSCALL_NUMBER((struct pt_regs*)arguments[0]), now);
  }
  const __u64 began = thread->state.call_began;
  thread->state.call_began = 0;
  thread->state.has_returned = 1;
  struct wait_control* control = array_item(&controls, 0);
  if (!is_awake(thread, task) || began == 0 || !control) return 0;

  struct traced_event event = call_of(thread, began, now);
  event.value = event.flags & kIs32BitCall ? (int)arguments[1] : (long)arguments[1];
  const bool has_stack = !(event.flags & kRanProgram) && gets_stack(control, &event);
  emit(&event, sizeof event);
  struct scratch* scratch = has_stack ? array_item(&scratches, bpf_get_smp_processor_id()) : 0;
  if (!scratch) return 0;
  begin_stack(scratch, thread, task, now);
  send_with_own_stack(control, scratch, task);
  return 0;
}

SEC("tp_btf/sched_waking")
int on_thread_waking(__u64* arguments) {
  struct task_struct* woken = (struct task_struct*)arguments[0];
  struct thread* thread = find_thread(woken);
  struct cpu_state* cpu = array_item(&cpu_states, 0);
  struct wait_control* control = array_item(&controls, 0);
  if (!thread || !cpu || !control || !is_on()) return 0;
  const __u64 now = thread->state.woken = bpf_ktime_get_ns();
  if (!is_awake(thread, woken)) return 0;
  struct named_event named = {event_of(thread, kTracedWakeup, now, now)};
  if (cpu->hard_since) {
    named.event.number = cpu->hard_kind;
    named.event.value = cpu->hard_number;
    if (cpu->device) bpf_probe_read_kernel_str(named.name, sizeof named.name, cpu->device);
  } else if (cpu->soft_since) {
    named.event.number = kTracedSoftirq;
    named.event.value = cpu->softirq;
  } else {
    named.event.number = kTracedRunning;
    named.event.value = visible_id(control, bpf_get_current_task_btf());
    bpf_get_current_comm(named.name, kNameSize);
  }
  emit(&named.event, sizeof named);
  return 0;
}

static __always_inline void begin_state(struct thread* thread, bool is_running, bool blocked,
                                        __u64 now) {
  if (is_running) thread->state.woken = 0;
  thread->state.is_running = is_running;
  thread->state.blocked = blocked;
  thread->state.is_new = 0;
  thread->state.ran_later = 0;
  thread->state.cpu = bpf_get_smp_processor_id();
  thread->began = thread->since = now;
}

static __always_inline struct traced_event ended_wait(struct thread* thread, __u64 now) {
  if (missed_wake_up(thread)) thread->state.woken = now;
  return state_of(thread, now);
}

// Those of system calls, which a switch may come between, are the first.
static __always_inline struct scratch* switch_scratch(struct wait_control* control) {
  return array_item(&scratches, control->sweep_slot + 1 + bpf_get_smp_processor_id());
}

static __always_inline void end_off_cpu(struct wait_control* control, struct cpu_state* cpu,
                                        struct thread* thread, struct task_struct* task,
                                        __u64 now) {
  struct traced_event event = ended_wait(thread, now);
  const bool has_stack = gets_stack(control, &event);
  emit(&event, sizeof event);
  struct scratch* scratch = has_stack ? switch_scratch(control) : 0;
  if (!scratch) return;
  begin_stack(scratch, thread, task, now);
  take_kernel_frames(scratch, thread, task);
  const bool in_user = scratch->record.waits[0].key.user_ip != 0;
  if (in_user) save_registers(scratch, task);
  if (in_user && control->has_resume_hook) {
    cpu->resuming = (__u64)task;
  } else {
    send(control, scratch, sizeof scratch->record);
  }
}

static __always_inline bool has_begun(struct wait_control* control, struct thread* thread,
                                      struct task_struct* task) {
  return thread->began >= control->start_time && is_awake(thread, task);
}

SEC("tp_btf/sched_switch")
int on_thread_switch(__u64* arguments) {
  const bool preempted = arguments[0];
  struct task_struct* previous = (struct task_struct*)arguments[1];
  struct task_struct* next = (struct task_struct*)arguments[2];
  struct cpu_state* cpu = array_item(&cpu_states, 0);
  struct wait_control* control = array_item(&controls, 0);
  if (!cpu || !control) return 0;
  cpu->resuming = 0;
  struct thread* arriving = next->pid ? find_thread(next) : 0;
  if (!is_on()) {
    if (arriving) arriving->state.ran_later = 1;
    return 0;
  }
  const __u64 now = bpf_ktime_get_ns();
  struct thread* leaving = previous->pid ? find_thread(previous) : 0;
  if (leaving) {
    if (!leaving->state.is_running && has_begun(control, leaving, previous)) {
      const __u64 arrival = missed_arrival(leaving, previous, now);
      struct traced_event wait = ended_wait(leaving, arrival);
      emit(&wait, sizeof wait);
      begin_state(leaving, 1, 0, arrival);
    }
    note_cpu_time(leaving, previous);
    struct traced_event event = state_of(leaving, now);
    if (leaving->state.is_running && has_begun(control, leaving, previous)) {
      emit(&event, sizeof event);
    }
    begin_state(leaving, 0, !preempted && previous->__state != 0, now);
    if (!preempted && (previous->__state & kTaskDeadState)) leaving->since = 0;
  }
  if (!arriving) return 0;
  if (!arriving->state.is_running && has_begun(control, arriving, next)) {
    end_off_cpu(control, cpu, arriving, next, now);
  }
  begin_state(arriving, 1, 0, now);
  return 0;
}

static __always_inline int resume(void) {
  struct cpu_state* cpu = array_item(&cpu_states, 0);
  struct wait_control* control = array_item(&controls, 0);
  if (!cpu || !control || cpu->resuming != bpf_get_current_task()) return 0;
  cpu->resuming = 0;
  struct scratch* scratch = switch_scratch(control);
  if (!scratch) return 0;
  send(control, scratch,
       sizeof scratch->record +
           copy_user_state(scratch, bpf_get_current_task_btf(), kWaitingThread));
  return 0;
}

SCRIPT_PROGRAM("tp_btf/sched_exit_tp", maybe_resume) { return resume(); }

SCRIPT_PROGRAM("kprobe", resume_probe) { return resume(); }

SEC("tp_btf/task_newtask")
int always_fork(__u64* arguments) {
  struct thread* child = follow_child((struct task_struct*)arguments[0]);
  struct trace_control* trace = array_item(&trace_controls, 0);
  if (!child || !trace) return 0;
  const __u64 now = bpf_ktime_get_ns();
  begin_state(child, 0, 0, now);
  child->state.is_new = 1;
  struct thread* parent = find_thread(bpf_get_current_task_btf());
  if (!parent || !trace->is_on || !trace->traces_threads) return 0;
  struct traced_event event = event_of(parent, kTracedFork, now, now);
  event.value = child->tid;
  event.number = child->tid != child->pid;
  emit(&event, sizeof event);
  return 0;
}

SEC("tp_btf/sched_process_exec")
int on_thread_exec(__u64* arguments) {
  struct task_struct* task = (struct task_struct*)arguments[0];
  struct thread* thread = find_thread(task);
  if (!thread || !is_awake(thread, task) || !is_on()) return 0;
  const __u64 now = bpf_ktime_get_ns();
  thread->state.call_flags |= kRanProgram;
  struct traced_event event = event_of(thread, kTracedExec, now, now);
  emit(&event, sizeof event);
  return 0;
}

SEC("tp_btf/sched_process_exit")
int on_thread_exit(__u64* arguments) {
  struct task_struct* task = (struct task_struct*)arguments[0];
  struct thread* thread = find_thread(task);
  if (!thread || !is_awake(thread, task) || !is_on()) return 0;
  const __u64 now = bpf_ktime_get_ns();
  if (thread->state.call_began != 0) {
    struct traced_event call = call_of(thread, thread->state.call_began, now);
    call.flags |= kNotEnded;
    thread->state.call_began = 0;
    emit(&call, sizeof call);
  }
  struct traced_event event = event_of(thread, kTracedExit, now, now);
  event.value = BPF_CORE_READ((struct task_struct___exiting*)task, exit_code);
  emit(&event, sizeof event);
  return 0;
}

static __always_inline __u32 cpu_of(struct task_struct* task) {
  return bpf_core_field_exists(task->thread_info.cpu) ? task->thread_info.cpu : ~0U;
}

static __always_inline void start_thread(struct wait_control* control, struct thread* thread,
                                         struct task_struct* task) {
  const __u64 now = control->start_time;
  if (thread->began >= now) return;  // It has got or left a CPU since the hooks were attached.
  const bool is_running = is_on_cpu(task);
  begin_state(thread, is_running, task->__state != 0, now);
  note_cpu_time(thread, task);
  thread->state.cpu = cpu_of(task);
  if (task->exit_state) thread->since = 0;
  if (thread->state.call_began >= now) return;
  thread->state.call_began = 0;
  thread->state.has_returned = 0;
  // It is negative in a page fault.
  const int number = user_ip_of(task) ? SYSCALL_NUMBER(user_registers(task)) : -1;
  if (!is_running && task->__state != 0 && !task->exit_state && number >= 0) {
    begin_call(thread, task, number, now);
  }
}

static __always_inline bool describe_unfinished(struct wait_control* control,
                                                struct scratch* scratch, struct thread* thread,
                                                struct task_struct* task, __u64 since) {
  const __u64 now = control->pass_time;
  struct traced_event event = state_of(thread, now);
  if (event.kind == kTracedOffCpu && thread->state.blocked &&
      thread->state.woken <= thread->began) {
    event.value = event.duration;
  }
  event.cpu = thread->state.cpu;
  event.flags |= kNotEnded;
  const bool has_stack =
      !thread->state.is_running && !thread->state.ran_later && gets_stack(control, &event);
  emit(&event, sizeof event);
  const __u64 call_began = thread->state.call_began;
  if (call_began != 0 && call_began < now) {
    struct traced_event call = call_of(thread, call_began, now);
    call.cpu = event.cpu;
    call.flags |= kNotEnded | (has_stack ? kStackFollows : 0);
    emit(&call, sizeof call);
  }
  if (!has_stack) return 0;
  begin_stack(scratch, thread, task, now);
  take_kernel_frames(scratch, thread, task);
  return 1;
}

#include "daemon/sources/waits/bpf/sweep.h"
