#pragma once

#include <span>
#include <vector>

#include "daemon/rings/ring_set.h"

namespace oprof {

struct OverlapRecords {
  std::span<const Channel> channels;
  std::vector<RecordRef> records;
};

// Appends each hit once. Both sets of events were running at `moment`.
void join_overlap(OverlapRecords earlier, OverlapRecords later, Nanoseconds moment,
                  std::vector<RecordRef>& records);

// Passes sampling from one set of events to the next, so that no hit is lost or counted twice.
class Handover {
 public:
  // Runs both for a moment, and then disables `earlier`. Drain that first.
  Handover(RingSet& earlier, RingSet& later);

  // These stand in for `earlier`'s, in the one pass that follows.
  void begin_pass(Nanoseconds horizon, std::vector<RecordRef>& records);
  void end_pass();

 private:
  RingSet& earlier_;
  RingSet& later_;
  Nanoseconds moment_ = 0;
};

}  // namespace oprof
