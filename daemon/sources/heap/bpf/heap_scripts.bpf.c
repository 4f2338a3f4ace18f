// Captures the script frames of a thread that libopheap.so has just sampled.
#include "daemon/images/scripts.bpf.h"
// It uses the above.
#include "daemon/sources/heap/bpf/layout.h"

// A uprobe's program can be preempted, so a CPU has several, and each is taken while in use.
struct heap_scratch {
  __u64 is_taken;
  struct heap_capture header;
  struct script_scratch script;
};

struct {
  __uint(type, kArrayMap);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct heap_scratch));
} scratches SEC(".maps");

struct {
  __uint(type, kRingMap);
  __uint(max_entries, 8 << 20);
} ring SEC(".maps");

static long try_scratch(__u32 index, __u32* taken) {
  const __u32 place = bpf_get_smp_processor_id() * kHeapScratchesPerCpu + index;
  struct heap_scratch* scratch = element(&scratches, place);
  if (!scratch || __sync_lock_test_and_set(&scratch->is_taken, 1)) return 0;
  *taken = place;
  return 1;
}

SCRIPT_PROGRAM("uprobe", on_sample) {
  __u32 taken = -1;
  bpf_loop(kHeapScratchesPerCpu, try_scratch, &taken, 0);
  struct heap_scratch* scratch = element(&scratches, taken);
  if (!scratch) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  __u64 size = capture_script(&scratch->script, task, kWaitingThread);
  barrier_var(size);
  if (size != 0 && size <= sizeof(struct script_capture)) {
#if defined(OPROF_X86_64)
    scratch->header.name = user_registers(task)->di;
#else
    scratch->header.name = user_registers(task)->regs[0];
#endif
    scratch->header.stack_pointer = scratch->script.stack_pointer;
    bpf_ringbuf_output(&ring, &scratch->header, sizeof scratch->header + size, kRingNoWakeup);
  }
  __sync_lock_test_and_set(&scratch->is_taken, 0);
  return 0;
}
