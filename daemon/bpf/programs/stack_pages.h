// Chooses the pages for a copy of limited size.
//
// A thread often waits with a large buffer in one frame, and its callers lie beyond that. So the
// copy goes on past pages that were never touched, and keeps its last room for the top of the
// stack.
#pragma once

#include "daemon/bpf/programs/stack_gaps.h"

enum {
  kMostCopySteps = 64,
  kTopPages = 4,
  kMostPagesInUse = 512,  // Or the top that we found is not that of this stack.
};

// `pages` are in use, and the copy has `room` for so many more.
static __always_inline bool keeps_room_for_top(const struct stack_gaps* gaps, __u64 step,
                                               __u64 pages, __u64 room) {
  return gaps->long_step == 0 && room <= kTopPages && pages <= kMostPagesInUse &&
         pages - step > room;
}

// Leaves that step's page out, and says whether to go on. A missing page costs a fault, so where
// there may be many, this goes straight to the top.
static __always_inline bool skip_page(struct stack_gaps* gaps, __u64 step, __u64 pages,
                                      __u64 room) {
  if (step == 0 || pages > kMostPagesInUse) return 0;
  if (keeps_room_for_top(gaps, step, pages, room) ||
      (gaps->long_step == 0 && pages > kMostCopySteps - kTopPages)) {
    const __u64 above = pages - step - 1;
    gaps->long_step = step;
    gaps->long_pages = above > kTopPages ? above - kTopPages : 0;
  }
  gaps->missing |= 1ULL << step;
  return 1;
}
