// Copies the part of its stack that a sampled thread uses, unless the sample's own copy holds that.
// Also the stack that a handler on its own one interrupted, and those that a Go thread has left.

#include "capture.h"
#include "go_thread.h"

enum { kPage = 4096, kLargestPiece = 7 * kPage };  // A per-CPU value is under 32 KiB.
enum { kUnknownStackCopy = 64 << 10 };             // Of a stack whose end is not known.
enum { kLongestGap = 68 << 10, kSmallestRegisterFile = 512 };

#if defined(OPROF_X86_64)
enum { kContextStackPointer = 160, kRedZone = 128 };
#else
enum { kContextStackPointer = 432, kRedZone = 0 };
#endif

struct stack_span {
  __u64 kind;  // Of its first piece. 0 if there is nothing to copy.
  __u64 start, end;
};
enum { kHandlerStack, kOwnStack, kOtherGoStack, kMostStacks };

struct piece_buffer {
  struct stack_piece header;
  __u8 bytes[kLargestPiece];
  __u64 gap_start;  // Where the last piece ended.
  __u64 longest_gap;
  // What one step leaves for the next. The verifier does not follow values in a map, and so checks
  // each step once, and not for every way through those before it.
  struct {
    __u64 sp;  // On its own stack.
    __u64 in_handler, is_go;
    struct go_thread go;
  } thread;
  struct stack_span spans[kMostStacks];
};

const volatile struct capture_settings settings;

struct {
  __uint(type, kPerCpuArrayMap);
  __uint(max_entries, 1);  // Each of the two programs is loaded with its own.
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct piece_buffer));
} buffers SEC(".maps");

PROGRAM_SLOT(next_timer);
PROGRAM_SLOT(next_event);

struct copy {
  void* context;
  struct capture_control* control;
  struct piece_buffer* buffer;
};

static __always_inline __u64 user_word(__u64 address) {
  __u64 word = 0;
  if (address >= 4096) bpf_probe_read_user(&word, sizeof word, (void*)address);
  return word;
}

// A read is all or nothing, so after one that failed, go on a page at a time. Each page that is not
// there costs a fault, so take a long gap for one large array, whose callers are near the end.
static long send_piece(__u32 index, struct copy* copy) {
  struct stack_piece* piece = &copy->buffer->header;
  if (piece->address >= piece->stack_end) return 1;
  __u64 size = piece->size - piece->address % kPage;
  if (size > piece->stack_end - piece->address) size = piece->stack_end - piece->address;
  barrier_var(size);
  if (size > kLargestPiece) return 1;
  if (bpf_probe_read_user(copy->buffer->bytes, size, (void*)piece->address) != 0) {
    if (piece->size == kPage) piece->address += size;
    piece->size = kPage;
    if (piece->address - copy->buffer->gap_start <= copy->buffer->longest_gap) return 0;
    if (copy->buffer->longest_gap == 0) return 1;
    if (piece->stack_end - piece->address > kLongestGap) {
      piece->address = piece->stack_end - kLongestGap;
    }
    return 0;
  }
  // Only now is it known to need room: most of a large stack may never have been touched.
  if ((__s64)size > (__s64)(copy->control->allowed - copy->control->sent)) {
    copy->control->cut = piece->stack_end - piece->stack_start;
    wake_daemon(&copy->control->wake_at);
    return 1;
  }
  const __u32 next_size = copy->buffer->longest_gap ? kLargestPiece : piece->size;
  piece->size = size;
  if (!send_capture(copy->context, copy->control, piece, sizeof *piece + size)) return 1;
  copy->buffer->gap_start = piece->address += size;
  piece->kind = kStackPiece;
  piece->size = next_size;
  return 0;
}

// Without an `end`, it stops at the first page that is not there.
static long send_stack(__u64 index, struct copy* copy) {
  struct capture_control* control = copy->control;
  struct piece_buffer* buffer = copy->buffer;
  if (index >= kMostStacks) return 1;
  const __u32 kind = buffer->spans[index].kind;
  const __u64 start = buffer->spans[index].start;
  const __u64 end = buffer->spans[index].end;
  if (kind == 0) return 0;
  __u64 size = end ? end - start : kUnknownStackCopy;
  if (size > kLargestStackCapture) size = 0;
  const __u64 below = kRedZone != 0 ? user_word(start - 8) : 0;
  buffer->header = (struct stack_piece){kind, kLargestPiece, start, start, start + size, below};
  buffer->gap_start = start;
  buffer->longest_gap = end ? kLongestGap : 0;
  bpf_loop(2 * kLargestStackCapture / kPage, send_piece, copy, 0);
  if (buffer->header.kind != kOnlyStackPiece) return 0;
  // Or the sample might be given the stack of an earlier one that the kernel left out.
  buffer->header = (struct stack_piece){kind, 0, start, start, start};
  send_capture(copy->context, control, &buffer->header, sizeof buffer->header);
  return 0;
}

struct signal_search {
  __u64 start, size;
  __u64 sampled_sp;
  __u64 context;  // The next to try.
  __u64 interrupted_sp;
};

// The kernel's ucontext_t lies below a register file of unknown size. It names the signal stack.
static long try_signal_context(__u32 index, struct signal_search* search) {
  const __u64 context = search->context;
  search->context -= 16;
  if (context < search->sampled_sp) return 1;
  __u64 named = 0;
  if (bpf_probe_read_user(&named, sizeof named, (void*)context + 16) != 0) {
    search->context = (context + 16) / kPage * kPage - 32;  // A fault is dear: skip its page.
    return 0;
  }
  if (named != search->start || user_word(context + 32) != search->size) return 0;
  search->interrupted_sp = user_word(context + kContextStackPointer);
  return 1;
}

// No frame lies above the program's arguments, nor above a thread's own data, which C libraries put
// on top of its stack. 0 for a stack that is neither, or is too deep.
static __always_inline __u64 stack_end(__u64 sp, __u64 memory, __u64 thread_data) {
  const __u64 arguments = kernel_word(memory + settings.memory_stack_start) + 64;
  if (arguments - sp <= kLargestStackCapture) return arguments;
  const __u64 ids = bpf_get_current_pid_tgid();
  const bool is_main = (__u32)ids == ids >> 32;
  return !is_main && thread_data - sp <= kLargestStackCapture ? thread_data : 0;
}

// The stack that a Go thread is not on.
static __always_inline void find_other_go_stack(struct stack_span* span, const struct go_thread* go,
                                                __u64 sp, __u64 memory, __u64 thread_data) {
  const struct go_stack* goroutine = &go->goroutine;
  __u64 start = 0;
  __u64 end = 0;
  if (go_stack_holds(goroutine, sp)) {
    // C code may have called it. Without C, the thread's own data lies in its `m`.
    if (thread_data - go->m < kPage) return;
    start = go->system.saved_sp;
    end = stack_end(start, memory, thread_data);
  } else {
    // For a call to the vdso, the goroutine does not save where it stopped.
    const bool saved = go->g == go->system_g && go_stack_holds(goroutine, goroutine->saved_sp);
    start = saved ? goroutine->saved_sp : goroutine->low;
    end = goroutine->high;
    if (end - start > kLargestStackCapture) start = end - kLargestStackCapture;
  }
  if (start < end) *span = (struct stack_span){kStackPiece, start, end};
}

static __always_inline void capture_stacks(void* context, bool by_timer) {
  struct task_struct* current = bpf_get_current_task_btf();
  const __u64 task = (__u64)current;
  const __u64 memory = kernel_word(task + settings.task_memory);
  struct capture_control* control = element(&controls, bpf_get_smp_processor_id());
  struct piece_buffer* buffer = element(&buffers, 0);
  if (!control || !buffer || !control->enabled) return;
  const __u64 registers = bpf_task_pt_regs(current);
  if (memory == 0) {
    if (bpf_get_current_pid_tgid() != 0) return;
    control->idle_stack = registers;
    control->idle_ticks += by_timer;
    return;
  }
  const __u64 sampled_sp = kernel_word(registers + settings.stack_pointer);
  const __u64 thread_data = kernel_word(task + settings.task_thread_pointer);

  struct signal_search signal = {.sampled_sp = sampled_sp,
                                 .size = kernel_word(task + settings.task_signal_stack_size)};
  if (signal.size != 0) signal.start = kernel_word(task + settings.task_signal_stack);
  buffer->thread.in_handler = sampled_sp - signal.start < signal.size;
  buffer->thread.sp = sampled_sp;
  if (sampled_sp == 0) return;
  if (buffer->thread.in_handler) {
    signal.context = ((signal.start + signal.size) & ~15ULL) - kSmallestRegisterFile;
    bpf_loop(4 * kPage / 16, try_signal_context, &signal, 0);
    buffer->thread.sp = signal.interrupted_sp;
  }

  struct go_thread* go = &buffer->thread.go;
  go->goroutine = (struct go_stack){};
  buffer->thread.is_go = 0;
#if defined(OPROF_X86_64)
  if (signal.size == kGoSignalStackSize) {
    const __u64 r14 = kernel_word(registers + 8 * kGoRegister);
    struct go_search search = {thread_data, r14, signal.start};
    buffer->thread.is_go = find_go_thread(&search, go);
  }
#endif
  barrier();
  const __u64 sp = buffer->thread.sp;
  const bool in_handler = buffer->thread.in_handler;
  const bool is_go = buffer->thread.is_go;
  __u64 end = go->goroutine.high;
  if (!go_stack_holds(&go->goroutine, sp)) {
    const bool made_by_go = is_go && thread_data - go->m < kPage;
    end = made_by_go ? go->system.high : stack_end(sp, memory, thread_data);
  }
  const __u64 copied = control->sample_copy;
  const bool is_missing = in_handler || copied == 0 || (end > sp && end - sp > copied);
  const bool has_several = in_handler || is_go;
  if (has_several) {
    struct stacks_capture first = {kStacksCapture, 0, go->goroutine.saved_sp,
                                   go->goroutine.saved_pc};
    if (!send_capture(context, control, &first, sizeof first)) return;
  }
  struct stack_span* spans = buffer->spans;
  spans[kHandlerStack].kind = spans[kOwnStack].kind = spans[kOtherGoStack].kind = 0;
  if (in_handler && copied == 0) {
    spans[kHandlerStack] = (struct stack_span){kStackPiece, sampled_sp, signal.start + signal.size};
  }
  if (sp != 0 && is_missing) {
    spans[kOwnStack] = (struct stack_span){has_several ? kStackPiece : kOnlyStackPiece,
                                           in_handler ? sp - kRedZone : sp, end > sp ? end : 0};
  }
  if (sp != 0 && is_go) find_other_go_stack(&spans[kOtherGoStack], go, sp, memory, thread_data);
  struct copy copy = {context, control, buffer};
  bpf_loop(kMostStacks, send_stack, &copy, 0);
}

// Every timer of the machine comes here, just before it fires.
SEC("raw_tp/hrtimer_expire_entry")
int oprof_timer(__u64* arguments) {
  if (kernel_word(arguments[0] + settings.timer_to_mark) != settings.timer_mark) return 0;
  capture_stacks(arguments, 1);
  bpf_tail_call(arguments, &next_timer, 0);
  return 0;
}

SEC("perf_event")
int oprof_event(void* context) {
  capture_stacks(context, 0);
  bpf_tail_call(context, &next_event, 0);
  return 1;  // The sample follows.
}
