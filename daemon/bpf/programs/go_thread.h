// Finds the stacks of a thread of a Go program, with no knowledge of its binary.
//
// The runtime has a `g` for each goroutine, and an `m` for each thread. An `m` leads to three `g`s:
// its system stack's, its signal stack's, and the goroutine that it runs. That the second has the
// very stack that the kernel knows is what proves a pointer to be this thread's `g`.
#pragma once

#include "daemon/bpf/programs/prelude.h"

enum { kGoSignalStackSize = 32 << 10 };
enum { kGoRegister = 1 };  // The place of r14 in pt_regs.

// The start of a `g`, as it has been since Go 1.4.
struct go_stack {
  __u64 low, high;
  __u64 unused[4];
  __u64 m;
  __u64 saved_sp, saved_pc;
};

struct go_thread {
  __u64 g;  // The one that runs.
  __u64 m;
  __u64 system_g;
  struct go_stack system;
  struct go_stack goroutine;  // Zeros if it has none.
};

struct go_search {
  __u64 thread_pointer;
  __u64 g_register;
  __u64 signal_stack;
  struct task_struct* other;  // As for read_user().
  __u64 g;
  __u64 m;
  __u64 signal_g_field;
};

static __always_inline __u64 go_word(const struct go_search* search, __u64 address) {
  __u64 word = 0;
  if (address >= 4096) read_user(search->other, &word, sizeof word, address);
  return word;
}

// The `g` is in thread-local storage, after that of any C code. Go code also keeps it in r14.
static long try_go_candidate(__u32 index, struct go_search* search) {
  const __u64 g =
      index == 0 ? search->g_register : go_word(search, search->thread_pointer - 8 * index);
  const __u64 m = go_word(search, g + __builtin_offsetof(struct go_stack, m));
  if (m == 0) return 0;
  // It is the eleventh word of an `m` up to Go 1.24, and the tenth since.
  __u64 field = m + 80;
  if (go_word(search, go_word(search, field)) != search->signal_stack) field -= 8;
  if (go_word(search, go_word(search, field)) != search->signal_stack) return 0;
  search->g = g;
  search->m = m;
  search->signal_g_field = field;
  return 1;
}

static __always_inline bool find_go_thread(struct go_search* search, struct go_thread* thread) {
  enum { kMostCandidates = 64, kSignalGToGoroutine = 112 };
  bpf_loop(kMostCandidates, try_go_candidate, search, 0);
  if (search->m == 0) return 0;
  thread->g = search->g;
  thread->m = search->m;
  thread->system_g = go_word(search, search->m);
  read_user(search->other, &thread->system, sizeof thread->system, thread->system_g);
  const __u64 goroutine = go_word(search, search->signal_g_field + kSignalGToGoroutine);
  if (goroutine != 0) {
    read_user(search->other, &thread->goroutine, sizeof thread->goroutine, goroutine);
  }
  if (thread->goroutine.m != search->m) thread->goroutine = (struct go_stack){};
  return thread->system.m == search->m;
}

static __always_inline bool go_stack_holds(const struct go_stack* stack, __u64 sp) {
  return stack->low <= sp && sp < stack->high;
}
