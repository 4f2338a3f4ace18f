// Makes old samples cheaper to keep and to read: a step per minute in place of 600 ticks.
#pragma once

#include <functional>
#include <vector>

#include "libop/model/slice.h"
#include "libop/store/segment_file.h"

namespace oprof {

// The steps for a slice at full resolution, no longer than a minute. Where a program's load leaps
// for a few seconds they stay ticks, since "what happened at 03:10:42" is asked of just those.
std::vector<WallTime> choose_steps(const Catalog& catalog, const Slice& slice);

// Replaces sealed segments, given oldest first, with as few coarse ones as a bounded catalog
// allows. At every moment, readers find each sample exactly once. If one cannot be read, it throws
// after merging the others.
void coarsen_segments(const std::vector<SegmentFile>& files,
                      const std::function<bool()>& should_stop);

}  // namespace oprof
