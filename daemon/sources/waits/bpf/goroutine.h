// A Go thread that waits in C code, or in the runtime, has its callers on another stack.
#pragma once

#include "daemon/bpf/programs/go_thread.h"

enum { kGoroutineBytes = 16 << 10 };

// It takes the place of a script's frames.
struct goroutine_capture {
  struct stacks_capture head;
  __u8 stack[kGoroutineBytes];  // From where it stopped.
};
_Static_assert(sizeof(struct goroutine_capture) <= sizeof(struct script_capture), "");

// Gives the size of `capture`, or 0 if there is nothing to take. `go` is only room to work in, and
// `other` is as in a go_search. Inlined, it would take the stack that a script's reader needs.
static __noinline __u64 capture_goroutine(struct goroutine_capture* capture, struct go_thread* go,
                                          struct task_struct* task, struct task_struct* other) {
#if defined(OPROF_X86_64)
  if (task->sas_ss_size != kGoSignalStackSize) return 0;
  struct go_search search = {
      .thread_pointer = THREAD_POINTER(task), .signal_stack = task->sas_ss_sp, .other = other};
  bpf_probe_read_kernel(&search.g_register, 8, (__u64*)user_registers(task) + kGoRegister);
  go->goroutine = (struct go_stack){};
  if (!find_go_thread(&search, go)) return 0;
  const __u64 start = go->goroutine.saved_sp;
  if (go_stack_holds(&go->goroutine, user_registers(task)->sp) ||
      !go_stack_holds(&go->goroutine, start))
    return 0;
  __u64 size = go->goroutine.high - start;
  if (size >= kGoroutineBytes) size = kGoroutineBytes - 8;
  barrier_var(size);
  size &= kGoroutineBytes - 1;  // An old verifier loses the bound above.
  if (!read_user(search.other, capture->stack, size, start)) return 0;
  capture->head = (struct stacks_capture){kStacksCapture, 0, start, go->goroutine.saved_pc};
  return sizeof capture->head + size;
#else
  return 0;
#endif
}
