// Each interrupt and softirq, as an event of the thread that it interrupted.
#pragma once

// What a CPU is in the midst of. A `since` of 0 is nothing.
struct cpu_state {
  __u64 hard_since;
  __u64 soft_since;
  __u64 soft_interrupted;
  const char* device;
  __u32 hard_kind;
  __u32 hard_number;
  __u32 softirq;
  __u32 unused;
  __u64 resuming;  // The task whose wait_record lacks only its user stack.
};

struct {
  __uint(type, kPerCpuArrayMap);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct cpu_state));
} cpu_states SEC(".maps");

// False if the interrupted thread is not in the target.
static __always_inline bool describe_interrupt(struct traced_event* event, __u64 since) {
  struct wait_control* control = array_item(&controls, 0);
  struct task_struct* task = bpf_get_current_task_btf();
  if (!control || since < control->start_time) return 0;
  if (control->whole_system) {
    event->pid = visible_id(control, task->group_leader);
    event->tid = visible_id(control, task);
  } else {
    struct thread* thread = find_thread(task);
    if (!thread || !is_awake(thread, task)) return 0;
    event->pid = thread->pid;
    event->tid = thread->tid;
  }
  event->end = bpf_ktime_get_ns();
  event->duration = event->end - since;
  event->cpu = bpf_get_smp_processor_id();
  return 1;
}

static __always_inline int enter_interrupt(__u32 kind, __u32 number, const char* device) {
  struct cpu_state* cpu = array_item(&cpu_states, 0);
  if (!cpu) return 0;
  cpu->hard_kind = kind;
  cpu->hard_number = number;
  cpu->device = device;
  cpu->hard_since = bpf_ktime_get_ns();
  return 0;
}

static __always_inline int leave_interrupt(const bool has_device) {
  struct cpu_state* cpu = array_item(&cpu_states, 0);
  if (!cpu) return 0;
  struct named_event named = {{.kind = cpu->hard_kind, .number = cpu->hard_number}};
  const __u64 since = cpu->hard_since;
  cpu->hard_since = 0;
  if (!is_on() || !describe_interrupt(&named.event, since)) return 0;
  cpu->soft_interrupted += named.event.duration;
  if (has_device) bpf_probe_read_kernel_str(named.name, sizeof named.name, cpu->device);
  emit(&named.event, has_device ? sizeof named : sizeof named.event);
  return 0;
}

SEC("tp_btf/irq_handler_entry")
int on_irq_entry(__u64* arguments) {
  return enter_interrupt(kTracedIrq, arguments[0],
                         BPF_CORE_READ((struct irqaction*)arguments[1], name));
}

SEC("tp_btf/irq_handler_exit")
int on_irq_exit(__u64* arguments) { return leave_interrupt(1); }

#define TRACE_VECTOR(name)                                    \
  SEC("tp_btf/" #name "_entry")                               \
  int maybe_##name##_entry(__u64* arguments) {                \
    return enter_interrupt(kTracedVector, kVector_##name, 0); \
  }                                                           \
  SEC("tp_btf/" #name "_exit")                                \
  int maybe_##name##_exit(__u64* arguments) { return leave_interrupt(0); }
OPROF_VECTORS(TRACE_VECTOR)

SEC("tp_btf/softirq_entry")
int on_softirq_entry(__u64* arguments) {
  struct cpu_state* cpu = array_item(&cpu_states, 0);
  if (!cpu) return 0;
  cpu->softirq = arguments[0];
  cpu->soft_since = bpf_ktime_get_ns();
  barrier();
  cpu->soft_interrupted = 0;
  return 0;
}

SEC("tp_btf/softirq_exit")
int on_softirq_exit(__u64* arguments) {
  struct cpu_state* cpu = array_item(&cpu_states, 0);
  if (!cpu) return 0;
  struct traced_event event = {
      .kind = kTracedSoftirq, .number = arguments[0], .value = cpu->soft_interrupted};
  const __u64 since = cpu->soft_since;
  cpu->soft_since = 0;
  if (is_on() && describe_interrupt(&event, since)) emit(&event, sizeof event);
  return 0;
}
