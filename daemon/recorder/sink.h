#pragma once

#include <optional>
#include <vector>

#include "daemon/code/stack_interner.h"
#include "daemon/recorder/batch.h"
#include "daemon/recorder/slice_builder.h"
#include "daemon/tasks/task_table.h"
#include "libop/store/trace_part.h"

namespace oprof {

// What is stored at once: a stretch of time, split where losses begin and end.
struct Commit {
  CatalogGrowth growth;  // The rows that the slices need, beside those of earlier commits.
  std::vector<Slice> slices;
  std::optional<TracePart> trace;
  std::vector<TraceBlock> going_on;  // Events of its tasks that a later commit will have in full.
};

// What the Recorder lends to its sinks.
struct SinkParts {
  const std::vector<Event>& events;
  const TaskTable& tasks;
  StackInterner& interner;
  CatalogStream& catalog;
  SliceBuilder& counts;
};

// Keeps something of samples other than their sums by tick. Recorder's constructor lists them all.
class Sink {
 public:
  virtual ~Sink() = default;

  // Sees every sample before it is counted, and may change it. True keeps it from later sinks and
  // from the counts. Samples that waited for an image come late, and so out of order.
  virtual bool take(const Sample& sample, const Frames& frames, FinishedSample& finished) = 0;
  virtual void lose(Loss, TimeRange) {}
  virtual void end_batch(const Batch&) {}
  // Sampling starts, perhaps after a pause in which nothing was seen.
  virtual void start(Nanoseconds /*time*/) {}
  // The last chance to add to the slice's counts and to the catalog.
  virtual void before_cut(Nanoseconds /*time*/) {}
  virtual void after_cut(Commit&) {}
  // A segment has ended, and the ids that it gave mean nothing any more.
  virtual void catalog_replaced() {}
};

}  // namespace oprof
