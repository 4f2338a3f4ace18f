// What probes.bpf.c and the daemon both see. It is C, and follows events/value_layouts.h.
#pragma once

#include "daemon/bpf/programs/stack_gaps.h"

enum {
  kProbeKernelFrames = 127,
  kFewKernelFrames = 3,  // Enough for the caller.
  kProbeRegisters = 34,
};

// A probe's cookie.
struct probe_cookie {
  __u16 flags;  // site_flags
  short stack_shift;
  __u16 function;
  __u16 reader;
};

// Beyond site_flags, for records that come from no site.
enum { kThreadEnds = 1 << 8, kProgramEnds = 1 << 9, kProgramEnded = 1 << 10 };

// A stack, and a place on it. Calls nest only on one stack.
struct call_place {
  __u32 pid;
  __u32 owner;  // The thread; 0 for a goroutine.
  __u64 stack;  // 0 for a thread's own in user mode.
  __s64 position;
};

struct probe_head {
  struct probe_cookie site;
  struct call_place place;
  __u64 time;
  __u64 ip;
  __u64 return_address;
  __u64 result;
  __u32 tid;
  __u32 cpu;
  __u32 failed;  // The filter's alternatives that are ruled out so far.
  __u16 kernel_frame_count;
  __u16 stack_pages;
};

// It ends where the rest is not needed. Whole pages of the user stack may follow it.
struct probe_record {
  struct probe_head head;
  struct probe_values values;
  __u64 kernel_frames[kProbeKernelFrames];
  __u64 registers[kProbeRegisters];
  struct stack_gaps gaps;
};
