// What the BPF programs and the daemon both see. It is C, and needs only the __uN types.
#pragma once

// x86's interrupts that belong to no device. Each has its own pair of tracepoints.
#define OPROF_VECTORS(each)                                                                        \
  each(local_timer) each(reschedule) each(call_function) each(call_function_single) each(irq_work) \
      each(x86_platform_ipi) each(thermal_apic)
#define OPROF_VECTOR_NUMBER(name) kVector_##name,
enum traced_vector { OPROF_VECTORS(OPROF_VECTOR_NUMBER) };

enum { kTracedNameSize = 40, kLongEventTime = 1000 * 1000 };

enum traced_kind {
  kTracedSyscall,  // `number` is the call's, and `value` its result.
  kTracedRunning,
  kTracedOffCpu,  // It was blocked for the first `value` ns, on the CPU `number`, and then
                  // runnable.
  kTracedWakeup,  // `number` is the waker's traced_kind, and `value` its id, vector or softirq.
  kTracedIrq,     // `number` is the IRQ, the traced_vector or the softirq.
  kTracedVector,
  kTracedSoftirq,  // Interrupts took `value` ns of it.
  kTracedFork,     // `value` is the new id, and `number` is 1 for a thread.
  kTracedExec,
  kTracedExit,  // `value` is the wait status.
};

enum traced_flag {
  kBeganEarlier = 1,
  kNotEnded = 2,
  kStackFollows = 4,  // As a wait_record of the same thread and end, unless the ring is full.
  kIs32BitCall = 8,
  kRanProgram = 16,  // The stack that the call was made from is gone.
};

struct traced_event {
  __u64 end;
  __u64 duration;
  __s64 value;
  __u32 pid;
  __u32 tid;
  __u32 number;
  __u16 cpu;
  __u8 kind;
  __u8 flags;
};

// Of an IRQ's device, or of a waker.
struct named_event {
  struct traced_event event;
  char name[kTracedNameSize];
};

// Mapped by the daemon.
struct trace_control {
  __u32 is_on;  // All hooks are attached.
  __u32 traces_threads;
  __u64 unused[7];  // The rest is written by the programs.
  __u64 daemon_is_woken;
  __u64 lost;
  __u64 lost_interrupts;  // Among `lost`.
  __u64 first_lost;
  __u64 last_lost;
};
