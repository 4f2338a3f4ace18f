// Reads events that are levels. A process's reading holds until its next one, or until it ends, and
// each segment starts with the readings that hold.
#pragma once

#include <map>

#include "libop/model/latest_levels.h"
#include "libop/model/profile.h"
#include "libop/query/selection.h"

namespace oprof {

// `slice` has the counts of `entry`, the segment's first in the selected time. This adds the
// readings that held as that time began, as if they had been taken then.
void carry_levels_in(Selection& selection, const ListedSegment& segment,
                     const SegmentReader& reader, const Catalog& catalog, bool stacks,
                     const SliceEntry& entry, Slice& slice);

// Until when each process is known to have lived.
using ProcessEnds = std::map<ProcessKey, WallTime>;

// Fills the profile's `counts` and `earlier_levels` from readings that were taken in steps of time.
void add_levels_over_time(const LatestLevels& levels, const ProcessEnds& ends, Profile& profile);

// Keeps a copy of some of the counts true. Where all of a reading is left out, the one before it
// would seem to hold, so a count of zero stands in for it.
class LevelPlaceholders {
 public:
  // Call it for each slice in turn, before and after its counts are filtered.
  void note_readings(const Slice& slice, const Catalog& catalog);
  void add_to(Slice& slice, const Catalog& catalog);

 private:
  using Series = std::tuple<EventId, std::uint32_t, WallTime>;  // With a pid and its start.
  std::vector<std::pair<WallTime, Series>> readings_;
  std::map<Series, std::pair<Task, Count>> copied_;  // One count of its last reading that was.
};

}  // namespace oprof
