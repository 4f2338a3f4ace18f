// What the programs that run beside each sample and the daemon both see. It is C, and needs only
// the __uN types.
#pragma once

// Each record starts with its kind, as a __u32.
enum capture_kind {
  kScriptCapture = 1,
  kStacksCapture,
  kStackPiece,
  kOnlyStackPiece,  // The first of a thread that has one stack. It needs no stacks_capture.
};

// Comes before the pieces of one sample's stacks.
struct stacks_capture {
  __u32 kind;
  __u32 unused;
  // Where the thread's goroutine stopped when it left its stack. 0 if there is none.
  __u64 goroutine_sp;
  __u64 goroutine_pc;
};

// Its bytes follow. A page that is not in memory leaves a gap between two pieces.
struct stack_piece {
  __u32 kind;
  __u32 size;
  __u64 address;
  __u64 stack_start;  // Of all that is copied of this stack.
  __u64 stack_end;
  __u64 word_below;  // Just under stack_start, or 0.
};

enum { kLargestStackCapture = 2 << 20 };

// One for each CPU, and a cache line long.
struct capture_control {
  __u64 sent;     // Bytes of its ring, ever.
  __u64 allowed;  // The daemon raises these two as it reads, so stacks never fill the ring.
  __u64 wake_at;
  __u64 cut;  // The size of the latest stack that had no room.
  __u64 enabled;
  __u64 sample_copy;  // How much of the stack a sample holds anyway.
  __u64 idle_stack;   // Where that of the CPU's idle task begins. 0 until it has been sampled.
  __u64 idle_ticks;   // How often our timers have met that task.
};

// Offsets in the kernel's structures, and more.
struct capture_settings {
  __u64 timer_mark;
  __s64 timer_to_mark;  // From a perf_event's hrtimer to its attr.config2.
  __u32 task_memory, task_thread_pointer, task_signal_stack, task_signal_stack_size;
  __u32 memory_stack_start;
  __u32 stack_pointer;  // In pt_regs.
};
