// What the BPF program and the daemon both see. It is C, and needs only the __uN types.
#pragma once

// A script_capture follows.
struct heap_capture {
  __u64 name;           // That of its allocation's record.
  __u64 stack_pointer;  // That its frames' offsets count from.
};

enum { kHeapScratchesPerCpu = 4 };
