#pragma once

#include <future>

#include "daemon/collector/slice_writer.h"
#include "daemon/recorder/recorder.h"
#include "daemon/sources/source.h"

namespace oprof {

class MachineWatch;

// Decides when the recorder's slice ends, and hands it to the writer. `times` are the machine's as
// of the moment given with them. The futures end when the disk has done its part.
class Committer {
 public:
  Committer(Recorder& recorder, MachineWatch& machine, SliceWriter& writer, Nanoseconds interval)
      : recorder_(recorder), machine_(machine), writer_(writer), interval_(interval) {}

  void open(Nanoseconds time, MachineTimes times);
  [[nodiscard]] Nanoseconds due() const { return due_; }
  [[nodiscard]] bool is_due(Nanoseconds horizon) const;
  // After a round from `before` to `horizon`. True if we were kept away from the rings while the
  // commit fell due, which is then put off.
  bool put_off_if_late(Nanoseconds before, Nanoseconds horizon);
  std::future<void> commit(Nanoseconds until, MachineTimes times, const Sources& sources,
                           bool exact_times);
  std::future<void> end_segment();
  // Stacks that waited, a fork storm and an old catalog all leave holes in the heap.
  void trim_heap_later() { trim_due_ = true; }

 private:
  Recorder& recorder_;
  MachineWatch& machine_;
  SliceWriter& writer_;
  Nanoseconds interval_;
  Nanoseconds due_ = 0;
  MachineTimes times_;  // As of the last commit.
  bool trim_due_ = false;
};

}  // namespace oprof
