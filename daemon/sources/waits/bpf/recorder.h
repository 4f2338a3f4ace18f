// How a wait reaches the daemon, whatever its kind.
//
// A wait that is long, or rare, goes through the ring by itself, with its own stack. The others
// are summed in a table, so that totals are exact at any rate. Some of those also send their
// stack as an example, with a chance in proportion to their length, and the daemon shares each
// total out among its examples.
//
// The file that includes this defines KEY_SIZE.
#pragma once

#include "daemon/bpf/programs/stack_pages.h"
#include "daemon/images/scripts.bpf.h"
// It uses the above.
#include "daemon/sources/waits/bpf/goroutine.h"

enum {
  // Each CPU has a budget of stacks for each window of time.
  kWindow = 100 * 1000 * 1000,
  kStacksForNewKeys = 80,
  kStacksAtMost = 160,  // Then the period doubles.
  kLongestPeriod = 50 * 1000 * 1000,
  // Besides, any wait may have a spare one. They are saved up, so a short program is seen whole.
  kSpareStacksPerWindow = 40,
  kMostSpareStacks = 400,
};

struct scratch {
  __u64 stack_pointer;
  __u64 stack_top;
  __u64 stack_bytes;  // Copied so far.
  struct go_thread go;
  struct script_scratch script;
  struct wait_record record;
  __u8 stack[kCopiedPages * kStackPage + sizeof(struct script_capture)];
};

struct totals {
  __uint(type, kHashMap);
  __uint(max_entries, 1);
  __uint(key_size, KEY_SIZE);
  __uint(value_size, sizeof(struct wait_total));
};
struct totals even_totals SEC(".maps");
struct totals odd_totals SEC(".maps");

SHARED_ARRAY(cpus, struct wait_cpu);

// A per-CPU map cannot hold values this large.
struct {
  __uint(type, kArrayMap);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

struct {
  __uint(type, kRingMap);
  __uint(max_entries, 4096);
} ring SEC(".maps");

struct recorder {
  struct wait_control* control;
  struct wait_cpu* cpu;
  struct scratch* scratch;
  __u32 luck;  // If not 0, the random number by which the next wait is chosen or not.
};

static __always_inline bool find_recorder(struct recorder* recorder) {
  const __u32 cpu = bpf_get_smp_processor_id();
  recorder->luck = 0;
  recorder->control = array_item(&controls, 0);
  if (!recorder->control) return 0;
  recorder->cpu = array_item(&cpus, cpu);
  if (!recorder->cpu) return 0;
  recorder->scratch = array_item(&scratches, cpu);
  return recorder->scratch != 0;
}

// Between these two the daemon leaves the table of the record's epoch alone. The exchange is the
// barrier that makes it so: either it sees `updates` odd, or we see its new epoch.
static __always_inline void begin_update(struct recorder* recorder) {
  __sync_lock_test_and_set(&recorder->cpu->updates, recorder->cpu->updates | 1);
  recorder->scratch->record.epoch = *(volatile __u32*)&recorder->control->epoch;
  recorder->scratch->record.waits[0].role = kNoWait;
  recorder->scratch->record.waits[1].role = kNoWait;
}

static __always_inline void end_update(struct recorder* recorder) {
  __sync_lock_test_and_set(&recorder->cpu->updates, recorder->cpu->updates + 1);
}

static __always_inline __u64 user_ip_of(struct task_struct* task) {
  // During an exec the registers are still those of the old program, and start_code is not set.
  struct mm_struct* memory = task->mm;
  if (!memory || (task->flags & kKernelThreadFlag) || memory->start_code == 0) return 0;
  return INSTRUCTION_POINTER(user_registers(task));
}

static __always_inline void describe_thread(struct wait_report* wait, struct thread* thread,
                                            struct task_struct* task) {
  __builtin_memset(&wait->key, 0, KEY_SIZE);
  wait->key.pid = thread->pid;
  wait->key.tid = thread->tid;
  wait->key.exec_id = thread->exec_id;
  wait->key.cpu = bpf_get_smp_processor_id();
  wait->key.user_ip = user_ip_of(task);
  wait->bytes = 0;
}

// The part of a wait from `began` to `end` that comes after `since`.
static __always_inline void set_times(struct wait_report* wait, __u64 began, __u64 since,
                                      __u64 end) {
  if (since < began) since = began;
  wait->end = end;
  wait->weight = end > since ? end - since : 0;
  wait->longest = end > began ? end - began : 0;
}

static __always_inline __u64 period_of(struct wait_control* control, struct wait_cpu* cpu) {
  const __u64 period = control->period << cpu->period_shift;
  return period < kLongestPeriod ? period : kLongestPeriod;
}

// With a chance of `length` in `period`.
static __always_inline bool is_lucky(__u32 luck, __u64 length, __u64 period) {
  return (luck * period) >> 32 < length;
}

static __always_inline __u64 current_period(struct recorder* recorder, __u64 now) {
  struct wait_cpu* cpu = recorder->cpu;
  if (now >= cpu->window_end) {
    if (now >= cpu->window_end + kWindow) cpu->period_shift = 0;
    if (cpu->period_shift > 0 && cpu->stacks_in_window < kStacksForNewKeys) --cpu->period_shift;
    cpu->spare_stacks += ((now - cpu->window_end) / kWindow + 1) * kSpareStacksPerWindow;
    if (cpu->spare_stacks > kMostSpareStacks) cpu->spare_stacks = kMostSpareStacks;
    cpu->stacks_in_window = 0;
    cpu->window_end = now + kWindow;
  } else if (cpu->stacks_in_window >= kStacksAtMost) {
    if (cpu->period_shift < 20) ++cpu->period_shift;
    cpu->stacks_in_window = kStacksForNewKeys;
  }
  return period_of(recorder->control, cpu);
}

// The number of waits in its total by now; 0 if the table is full.
static __always_inline __u64 add_to_total(void* table, struct wait_report* wait) {
  struct wait_total* total = bpf_map_lookup_elem(table, &wait->key);
  if (!total) {
    struct wait_total first = {1,         wait->weight, wait->longest, wait->end - wait->weight,
                               wait->end, wait->bytes};
    return bpf_map_update_elem(table, &wait->key, &first, kCreateOnly) == 0;
  }
  // The key holds the CPU, so nothing else writes here.
  total->weight += wait->weight;
  total->end = wait->end;
  total->bytes += wait->bytes;
  if (wait->longest > total->longest) total->longest = wait->longest;
  return ++total->count;
}

static __always_inline __u64 ring_eighths_used(struct wait_control* control) {
  return bpf_ringbuf_query(&ring, kRingUsedBytes) * 8 / control->ring_size;
}

// Sums the wait, or gives it the role that it is to be sent in.
static __always_inline void account(struct recorder* recorder, struct wait_report* wait) {
  const __u64 period = current_period(recorder, wait->end);
  const __u32 taken = recorder->cpu->stacks_in_window;
  const bool has_place = recorder->control->stacks || wait->key.user_ip == 0;
  wait->role = kWholeWait;
  const bool by_itself = wait->weight >= period || wait->weight != wait->longest ||
                         (has_place && recorder->cpu->spare_stacks > 0);
  if (by_itself && ring_eighths_used(recorder->control) < 7) return;

  if (by_itself) wait->key.cpu |= kSummedForRoom;
  const __u64 count = recorder->scratch->record.epoch & 1 ? add_to_total(&odd_totals, wait)
                                                          : add_to_total(&even_totals, wait);
  wait->key.cpu &= ~kSummedForRoom;
  if (count == 0) return;
  wait->role = kNoWait;
  if (!has_place || by_itself) return;
  if (is_lucky(recorder->luck ?: bpf_get_prandom_u32(), wait->weight, period)) {
    wait->role = kExampleWait;
    wait->share = period;
  } else if (count == 1 && taken < kStacksForNewKeys) {
    wait->role = kExampleWait;
    wait->share = wait->weight;
  }
}

// Whether the record is to be sent. If so, it is charged to the budget.
static __always_inline bool is_chosen(struct recorder* recorder) {
  struct wait_record* record = &recorder->scratch->record;
  if (record->waits[0].role == kNoWait && record->waits[1].role == kNoWait) return 0;
  if (recorder->cpu->spare_stacks > 0) {
    --recorder->cpu->spare_stacks;
  } else {
    ++recorder->cpu->stacks_in_window;
  }
  return 1;
}

// Stacks give way first when the ring fills, as when thousands of threads wake at once.
static __always_inline bool has_room_for_stack(struct wait_control* control) {
  return ring_eighths_used(control) < 4;
}

static __always_inline void set_kernel_frames(struct scratch* scratch, long bytes) {
  scratch->record.kernel_frame_count = bytes > 0 ? bytes / sizeof(__u64) : 0;
}

static __always_inline void save_registers(struct scratch* scratch, struct task_struct* task) {
  struct pt_regs* registers = user_registers(task);
#if defined(OPROF_X86_64)
  const __u32 size = 21 * sizeof(__u64);
#else
  const __u32 size = sizeof scratch->record.registers;
#endif
  bpf_probe_read_kernel(scratch->record.registers, size, registers);
  const __u64 bottom = registers->sp;
  scratch->stack_pointer = bottom;
  // No frame lies above the program's arguments, nor above a thread's own data, which C libraries
  // put on top of its stack. Stopping there makes most copies a few KiB.
  const __u64 arguments = task->mm->start_stack + 64;
  const __u64 thread_data = THREAD_POINTER(task);
  scratch->stack_top = arguments > bottom ? arguments : ~0ULL;
  if (thread_data > bottom && thread_data < scratch->stack_top) scratch->stack_top = thread_data;
}

// Reading another's memory takes its mmap_lock, and the daemon must not queue behind a writer.
static __always_inline bool memory_is_busy(struct task_struct* task) {
  struct mm_struct* memory = task->mm;
  const __u64 writer_or_waiters = 3;
  return bpf_core_field_exists(memory->mmap_lock.count) &&
         (memory->mmap_lock.count.counter & writer_or_waiters) != 0;
}

struct stack_copy {
  struct scratch* scratch;
  struct task_struct* task;
};

// Not 0 after the last.
static __always_inline long copy_page(__u64 step, struct stack_copy* copy,
                                      const bool from_outside) {
  struct scratch* scratch = copy->scratch;
  struct stack_gaps* gaps = &scratch->record.gaps;
  const __u64 first = scratch->stack_pointer / kStackPage;
  const __u64 from =
      step == 0 ? scratch->stack_pointer : (first + step + gaps->long_pages) * kStackPage;
  if (from >= scratch->stack_top) return 1;
  __u64 copied = scratch->stack_bytes;
  __u64 size = kStackPage - from % kStackPage;
  if (size > scratch->stack_top - from) size = scratch->stack_top - from;
  barrier_var(copied);
  barrier_var(size);
  if (copied > (kCopiedPages - 1) * kStackPage || size > kStackPage) return 1;
  __u8* to = scratch->stack + copied;
  const __u64 pages = (scratch->stack_top - 1) / kStackPage - first + 1;
  const __u64 room = (kCopiedPages * kStackPage - copied) / kStackPage;
  if (keeps_room_for_top(gaps, step, pages, room) ||
      (from_outside ? bpf_copy_from_user_task(to, size, (void*)from, copy->task, 0)
                    : bpf_probe_read_user(to, size, (void*)from))) {
    return !skip_page(gaps, step, pages, room);
  }
  scratch->stack_bytes = copied + size;
  return 0;
}

static long copy_own_page(__u32 step, struct stack_copy* copy) { return copy_page(step, copy, 0); }
static long copy_others_page(__u32 step, struct stack_copy* copy) {
  return copy_page(step, copy, 1);
}

static __always_inline __u64 copy_user_stack(struct scratch* scratch, struct task_struct* task,
                                             const bool from_outside) {
  struct stack_copy copy = {scratch, task};
  scratch->stack_bytes = 0;
  scratch->record.gaps = (struct stack_gaps){};
  bpf_loop(kMostCopySteps, from_outside ? copy_others_page : copy_own_page, &copy, 0);
  return *(volatile __u64*)&scratch->stack_bytes;
}

// Its user stack, and after that its script frames or its goroutine's stack. Says how many bytes
// follow the record.
static __always_inline __u64 copy_user_state(struct scratch* scratch, struct task_struct* task,
                                             const enum whose_frames whose) {
  scratch->record.script_bytes = capture_script(&scratch->script, task, whose);
  if (scratch->record.script_bytes == 0) {
    scratch->record.script_bytes = capture_goroutine((void*)&scratch->script.capture, &scratch->go,
                                                     task, whose == kOtherThread ? task : 0);
  }
  __u64 stack_bytes = copy_user_stack(scratch, task, whose == kOtherThread);
  __u64 script_bytes = *(volatile __u64*)&scratch->record.script_bytes;
  barrier_var(stack_bytes);
  if (stack_bytes > kCopiedPages * kStackPage || script_bytes > sizeof(struct script_capture))
    return 0;
  bpf_probe_read_kernel(scratch->stack + stack_bytes, script_bytes, &scratch->script.capture);
  return stack_bytes + script_bytes;
}

static __always_inline void send(struct wait_control* control, struct scratch* scratch,
                                 __u64 size) {
  barrier_var(size);
  if (size > sizeof scratch->record + sizeof scratch->stack) return;
  const bool urgent = ring_eighths_used(control) >= 1;
  if (!bpf_ringbuf_output(&ring, &scratch->record, size,
                          urgent ? kRingForceWakeup : kRingNoWakeup)) {
    return;
  }
  for (int i = 0; i < 2; ++i) {
    const __u64 role = scratch->record.waits[i].role;
    if (role == kWholeWait || role == kUnfinishedWait)
      __sync_fetch_and_add(&control->lost_to_ring, 1);
  }
}

static __always_inline void send_without_stack(struct wait_control* control,
                                               struct scratch* scratch) {
  send(control, scratch, __builtin_offsetof(struct wait_record, registers));
}

// For a record whose kernel frames are set, and whose thread is the one that runs this.
static __always_inline void send_with_own_stack(struct wait_control* control,
                                                struct scratch* scratch, struct task_struct* task) {
  __u64 copied = 0;
  if (scratch->record.waits[0].key.user_ip) {
    save_registers(scratch, task);
    copied = copy_user_state(scratch, task, kWaitingThread);
  }
  send(control, scratch, sizeof scratch->record + copied);
}
