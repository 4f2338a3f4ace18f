// Sends a record for each hit of a probe in the target that passes its filter, and for the start
// and the end of each timed call. The daemon pairs those: see call_pairer.h.
//
// As the ring fills, stacks give way first, and then hits and starts. The last quarter is for the
// ends of the calls that have been announced.
#include "daemon/bpf/programs/kernel.h"
#include "daemon/bpf/programs/stack_pages.h"
#include "daemon/sources/waits/bpf/shared.h"
#include "events/site_flags.h"
#include "events/value_layouts.h"
// It uses the above.
#include "probe_layouts.h"

struct wait_state {
  // In a probe of user code, which a probe in the kernel could find with the ring's lock held.
  __u32 is_busy;
  __u32 has_called;
};

#include "daemon/sources/waits/bpf/threads.h"

enum { kKernelStackBits = 14, kFewPages = 2, kSomePages = 5, kMostStackPages = 16 };

struct {
  __uint(type, kRingMap);
  __uint(max_entries, 4096);
} ring SEC(".maps");

SHARED_ARRAY(readers, struct value_reader);

// The calls whose ends the daemon waits for. Those that never return are pushed out in time.
struct {
  __uint(type, kLruHashMap);
  __uint(max_entries, 1 << 17);
  __uint(key_size, sizeof(struct call_place));
  __uint(value_size, sizeof(__u32));
} open_calls SEC(".maps");

#if defined(OPROF_X86_64)
enum { kRegisterBytes = 21 * 8, kResultOffset = 10 * 8, kGoroutineOffset = 8 };
#else
enum { kRegisterBytes = 34 * 8, kResultOffset = 0, kGoroutineOffset = 28 * 8 };
#endif

enum probed_code { kUserCode, kKernelCode, kTracepoint };

struct hit {
  struct probe_head head;
  struct probe_values values;
  __u64 stack_top;  // A goroutine's.
  void* context;
};

static __always_inline __u64 word_in(void* context, __u64 offset) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, context + offset);
  return word;
}

// A probe of user code may sleep, and so bring in a page that the program has yet to touch.
static __always_inline __u64 word_at(__u64 address, __u32 size, const enum probed_code code) {
  __u64 word = 0;
  barrier_var(size);
  if (size > sizeof word) return 0;
  if (code == kUserCode) {
    bpf_copy_from_user(&word, size, (void*)address);
  } else if ((__s64)address < 0) {
    bpf_probe_read_kernel(&word, size, (void*)address);
  } else {
    bpf_probe_read_user(&word, size, (void*)address);
  }
  return word;
}

static __always_inline void read_text(__u64* text, __u64 address, const enum probed_code code) {
  const __u32 size = kTextWords * sizeof *text;
  if (code == kUserCode) {
    word_at(address, 1, code);
    word_at(address + size - 1, 1, code);
  }
  const long length = code != kUserCode && (__s64)address < 0
                          ? bpf_probe_read_kernel_str(text, size, (void*)address)
                          : bpf_probe_read_user_str(text, size, (void*)address);
  if (length < 0) __builtin_memcpy(text, "[unreadable]\0\0\0", 16);
}

static __always_inline __u64 read_value(void* context, const struct value_place* place,
                                        const enum probed_code code) {
  if (code == kTracepoint) {
    const __u16 offset = place->offset;
    __u64 raw = 0;
    const __u32 size = place->source == kLocatedField ? 2 : place->size;
    bpf_probe_read_kernel(&raw, ((size - 1) & 7) + 1, context + offset);
    if (place->source == kInField) return narrowed_value(place, raw);
    return (__u64)context + (place->source == kLocatedField ? (__u16)raw : offset);
  }
  __u64 raw = place->offset;
  if (place->base != kNoRegister) raw += word_in(context, place->base);
  if (place->index != kNoRegister) raw += word_in(context, place->index) * place->scale;
  if (place->source == kAtTheAddress) raw = word_at(raw, place->size, code);
  return narrowed_value(place, raw);
}

// Says whether the filter may pass it.
static __always_inline bool read_values(void* context, const struct value_reader* reader,
                                        struct hit* hit, const enum probed_code code) {
  __u64 first_text = 0;
  __u64 second_text = 0;
  for (int i = 0; i < kMostValues && i < reader->value_count; ++i) {
    const struct value_place* place = &reader->places[i];
    if (place->source == kTheResult) continue;
    const __u64 value = hit->values.numbers[i] = read_value(context, place, code);
    if (place->text == 1) first_text = value;
    if (place->text == 2) second_text = value;
  }
  if (first_text) read_text(hit->values.texts[0], first_text, code);
  if (second_text) read_text(hit->values.texts[1], second_text, code);
  hit->head.failed = failed_alternatives(reader, &hit->values, /*of_result=*/0);
  return reader->test_count == 0 || hit->head.failed != reader->alternatives;
}

// The kernel checks a global function once, and by itself. Inlined, the paths through the values
// are more than Linux 6.1 will follow.
#define VALUE_READER(name, code)                                            \
  __noinline int name(const struct value_reader* reader, struct hit* hit) { \
    return reader && hit && read_values(hit->context, reader, hit, code);   \
  }
VALUE_READER(read_in_user_code, kUserCode)
VALUE_READER(read_in_kernel_code, kKernelCode)
VALUE_READER(read_at_tracepoint, kTracepoint)

static __always_inline __u64 eighths_used(struct wait_control* control) {
  return bpf_ringbuf_query(&ring, kRingUsedBytes) * 8 / control->ring_size;
}

static __always_inline __u64 wakeup_flag(struct wait_control* control) {
  return eighths_used(control) >= 1 ? kRingForceWakeup : kRingNoWakeup;
}

// No frame lies above the program's arguments, nor above a thread's own data.
static __always_inline __u64 pages_in_use(struct task_struct* task, __u64 top) {
  if (!task->mm || (task->flags & kKernelThreadFlag)) return 0;
  const __u64 bottom = user_registers(task)->sp;
  const __u64 arguments = task->mm->start_stack + 64;
  const __u64 thread_data = THREAD_POINTER(task);
  if (top <= bottom) top = arguments > bottom ? arguments : ~0ULL;
  if (thread_data > bottom && thread_data < top) top = thread_data;
  return top / kStackPage - bottom / kStackPage + 1;
}

struct stack_copy {
  struct probe_record* record;
  __u64 bottom;
  __u64 pages;
};

// Not 0 after the last.
static __always_inline long copy_page(__u64 step, struct stack_copy* copy, const __u64 most_pages) {
  struct probe_record* record = copy->record;
  const __u64 page = step + record->gaps.long_pages;
  __u64 copied = record->head.stack_pages;
  barrier_var(copied);
  if (page >= copy->pages || copied >= most_pages) return 1;
  if (keeps_room_for_top(&record->gaps, step, copy->pages, most_pages - copied) ||
      bpf_probe_read_user((__u8*)(record + 1) + copied * kStackPage, kStackPage,
                          (void*)(copy->bottom + page * kStackPage))) {
    return !skip_page(&record->gaps, step, copy->pages, most_pages - copied);
  }
  record->head.stack_pages = copied + 1;
  return 0;
}

static long copy_to_few(__u32 step, struct stack_copy* copy) {
  return copy_page(step, copy, kFewPages);
}
static long copy_to_some(__u32 step, struct stack_copy* copy) {
  return copy_page(step, copy, kSomePages);
}
static long copy_to_most(__u32 step, struct stack_copy* copy) {
  return copy_page(step, copy, kMostStackPages);
}

// The last two are constants, as the size of a record must be. The time is taken last, so that
// a call's leaves out the copying.
static __always_inline bool send_hit(void* context, struct wait_control* control, struct hit* hit,
                                     __u64 pages, const __u64 most_pages, const __u64 frames) {
  const __u64 start = __builtin_offsetof(struct probe_record, kernel_frames);
  const __u64 size = most_pages != 0 ? sizeof(struct probe_record) + most_pages * kStackPage
                                     : start + frames * sizeof(__u64);
  struct probe_record* record = bpf_ringbuf_reserve(&ring, size, 0);
  if (!record) return 0;
  bpf_probe_read_kernel(record, start, hit);
  if (frames != 0) {
    const long bytes = bpf_get_stack(context, record->kernel_frames, frames * sizeof(__u64), 0);
    record->head.kernel_frame_count = bytes > 0 ? bytes / sizeof(__u64) : 0;
  }
  if (most_pages != 0 && pages != 0) {
    struct pt_regs* registers = user_registers(bpf_get_current_task_btf());
    bpf_probe_read_kernel(record->registers, kRegisterBytes, registers);
    const __u64 bottom = registers->sp / kStackPage * kStackPage;
    struct stack_copy copy = {record, bottom, pages};
    record->gaps = (struct stack_gaps){};
    bpf_loop(kMostCopySteps,
             most_pages == kFewPages    ? copy_to_few
             : most_pages == kSomePages ? copy_to_some
                                        : copy_to_most,
             &copy, 0);
  }
  record->head.time = bpf_ktime_get_ns();
  bpf_ringbuf_submit(record, wakeup_flag(control));
  return 1;
}

static __always_inline bool send_with_callers(void* context, struct wait_control* control,
                                              struct hit* hit, const enum probed_code code) {
  const __u64 used = eighths_used(control);
  if (used >= 6) return 0;
  if (!control->stacks || used >= 4) {
    return send_hit(context, control, hit, 0, 0, code == kUserCode ? 0 : kFewKernelFrames);
  }
  const __u64 frames = code == kUserCode ? 0 : kProbeKernelFrames;
  const __u64 pages = pages_in_use(bpf_get_current_task_btf(), hit->stack_top);
  if (pages <= kFewPages) return send_hit(context, control, hit, pages, kFewPages, frames);
  if (pages <= kSomePages) return send_hit(context, control, hit, pages, kSomePages, frames);
  return send_hit(context, control, hit, pages, kMostStackPages, frames);
}

static __always_inline void locate_hit(struct pt_regs* registers, struct hit* hit,
                                       const enum probed_code code) {
  struct probe_head* head = &hit->head;
  const __u64 position = registers->sp + head->site.stack_shift;
  head->ip = INSTRUCTION_POINTER(registers);
  head->result = word_in(registers, kResultOffset);
  head->place.position = position;
  if (code == kKernelCode) {
    head->place.stack = position >> kKernelStackBits;  // An interrupt has a stack of its own.
  } else if (head->site.flags & kSiteInGo) {
    // A goroutine changes threads, and its stack moves. Its second word is the top of that.
    head->place.owner = 0;
    head->place.stack = word_in(registers, kGoroutineOffset);
    hit->stack_top = word_at(head->place.stack + 8, 8, code);
    head->place.position -= hit->stack_top;
  }
  // After a return it is still where it was.
#if defined(OPROF_X86_64)
  head->return_address = word_at(position, head->site.flags & kSiteIs32Bit ? 4 : 8, code);
#else
  // Without any signature in its top bits.
  const __u64 link = registers->regs[30];
  head->return_address = code == kKernelCode ? link : link & ((1ULL << 48) - 1);
#endif
}

static __always_inline void report_start(void* context, struct wait_control* control,
                                         struct hit* hit, const enum probed_code code) {
  const struct value_reader* reader = element(&readers, hit->head.site.reader);
  hit->context = context;
  if (!(code == kUserCode     ? read_in_user_code(reader, hit)
        : code == kKernelCode ? read_in_kernel_code(reader, hit)
                              : read_at_tracepoint(reader, hit))) {
    return;
  }
  const __u32 any = 0;
  const bool stays_open = (hit->head.site.flags & (kSiteEnters | kSiteReturns)) == kSiteEnters;
  if (stays_open) bpf_map_update_elem(&open_calls, &hit->head.place, &any, kCreateOrReplace);
  if (!send_with_callers(context, control, hit, code)) {
    if (stays_open) bpf_map_delete_elem(&open_calls, &hit->head.place);
    __sync_fetch_and_add(&control->lost_to_ring, 1);
  }
}

static __always_inline void report_end(struct wait_control* control, struct hit* hit,
                                       const enum probed_code code) {
  struct probe_head* head = &hit->head;
  head->time = bpf_ktime_get_ns();
  if (head->site.flags & kSiteReturns) {
    if (bpf_map_delete_elem(&open_calls, &head->place) != 0) return;
  } else if (head->site.flags & kSiteJumps) {
    if (!bpf_map_lookup_elem(&open_calls, &head->place)) return;
  } else if (eighths_used(control) >= 7) {
    return;
  }
  if (head->site.flags & kSiteReadsResultText) {
    read_text(hit->values.texts[0], head->result, code);
    bpf_ringbuf_output(&ring, hit, sizeof *head + sizeof hit->values, wakeup_flag(control));
  } else {
    bpf_ringbuf_output(&ring, head, sizeof *head, wakeup_flag(control));
  }
}

static __always_inline void on_site(void* context, const enum probed_code code) {
  struct wait_control* control = array_item(&controls, 0);
  if (!control || control->start_time == 0) return;
  struct task_struct* task = bpf_get_current_task_btf();
  struct thread* thread = find_thread(task);
  const bool is_idle = control->whole_system && task->pid == 0;
  if (thread ? !is_awake(thread, task) || thread->state.is_busy : !is_idle) return;

  struct hit hit;
  __builtin_memset(&hit, 0, sizeof hit);
  *(__u64*)&hit.head.site = bpf_get_attach_cookie(context);
  const bool starts = (hit.head.site.flags & (kSiteHit | kSiteEnters)) != 0;
  hit.head.cpu = bpf_get_smp_processor_id();
  if (thread) {
    if (!starts && !thread->state.has_called && !(hit.head.site.flags & kSiteInGo)) return;
    hit.head.place.pid = thread->pid;
    hit.head.place.owner = hit.head.tid = thread->tid;
    thread->state.has_called |= hit.head.site.flags & kSiteEnters;
    thread->state.is_busy = code == kUserCode;
  }
  if (code != kTracepoint) locate_hit(context, &hit, code);
  starts ? report_start(context, control, &hit, code) : report_end(control, &hit, code);
  if (code == kUserCode && (thread = find_thread(task))) thread->state.is_busy = 0;
}

SEC("uprobe.s")
int in_user_code(struct pt_regs* registers) {
  on_site(registers, kUserCode);
  return 0;
}

SEC("kprobe")
int in_kernel_code(struct pt_regs* registers) {
  on_site(registers, kKernelCode);
  return 0;
}

SEC("tracepoint")
int at_tracepoint(void* record) {
  on_site(record, kTracepoint);
  return 1;  // Else the perf events of this tracepoint, others' too, would get no sample.
}

// Goroutines end with their process, whichever threads ran them.
static __always_inline int report_task(__u16 flags) {
  struct wait_control* control = array_item(&controls, 0);
  struct thread* thread = find_thread(bpf_get_current_task_btf());
  if (!control || !thread || control->start_time == 0) return 0;
  if (!thread->state.has_called && thread->tid != thread->pid) return 0;
  struct probe_head head = {.site = {.flags = flags},
                            .place = {thread->pid, thread->tid},
                            .time = bpf_ktime_get_ns(),
                            .tid = thread->tid};
  thread->state.is_busy = 1;
  bpf_ringbuf_output(&ring, &head, sizeof head, wakeup_flag(control));
  thread->state.is_busy = 0;
  return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64* arguments) { return report_task(kThreadEnds); }

SEC("tp_btf/sched_prepare_exec")
int maybe_before_exec(__u64* arguments) { return report_task(kProgramEnds); }

SEC("tp_btf/sched_process_exec")
int on_exec(__u64* arguments) { return report_task(kProgramEnded); }

SEC("tp_btf/task_newtask")
int always_fork(__u64* arguments) {
  follow_child((struct task_struct*)arguments[0]);
  return 0;
}

SEC("iter.s/task")
int pass(struct bpf_iter__task* context) {
  struct wait_control* control = array_item(&controls, 0);
  struct task_struct* task = context->task;
  if (control && task) adopt(control, task);
  return 0;
}
