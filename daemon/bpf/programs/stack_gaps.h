// What our programs and the daemon both see of a stack's copy. It is C, and needs only the __uN
// types.
#pragma once

enum { kStackPage = 4096 };

// The copy is made in steps of a page, and the first is the stack pointer's.
struct stack_gaps {
  __u64 missing;    // A bit for each step whose page was left out. Never the first.
  __u32 long_step;  // If not 0, so many more pages were left out after this one.
  __u32 long_pages;
};
