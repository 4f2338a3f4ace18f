#pragma once

#include <cstdint>
#include <vector>

#include "daemon/recorder/sink.h"
#include "daemon/recorder/totals.h"
#include "daemon/recorder/trace_batch.h"
#include "daemon/recorder/trace_settings.h"
#include "libop/store/trace_packer.h"

namespace oprof {

// The sink that keeps events in order: the TraceRecords, and a copy of each sample.
//
// A TraceRecord comes straight from the Tracker, where its task's program may not be known yet. So
// each task of a commit is introduced by an empty Sample, which takes the usual way and may wait.
class TraceSink final : public Sink {
 public:
  TraceSink(const SinkParts& parts, Totals& totals) : parts_(parts), totals_(totals) {}

  void configure(const TraceSettings& settings) { settings_ = settings; }
  void set_clock_offset(WallTime offset) { clock_offset_ = offset; }

  // Afterwards `task.trace_task` is what its introduction must carry.
  void add(const TraceRecord& record, TaskIdentity& task, InternedSample stack = {});
  [[nodiscard]] bool knows(const TaskIdentity& task) const {
    return task.trace_task >= first_task_;
  }

  bool take(const Sample& sample, const Frames& frames, FinishedSample& finished) override;
  void lose(Loss loss, TimeRange time) override;
  void end_batch(const Batch& batch) override;
  void after_cut(Commit& commit) override;
  void catalog_replaced() override { ++catalog_; }

 private:
  void add_copy(const Sample& original, const FinishedSample& sample);
  void add_event(TraceEvent event, TaskIdentity& task, InternedSample stack, TracePacker& packer);
  Task task_of(const TaskIdentity& identity, ImageId application);

  SinkParts parts_;
  Totals& totals_;
  TraceSettings settings_;
  WallTime clock_offset_ = 0;
  std::uint64_t catalog_ = 1;
  TracePacker packer_;
  TracePacker provisional_;
  std::uint64_t bytes_before_ = 0;  // Of the packer's, those that the limit leaves out.
  std::vector<Task> tasks_;
  std::uint64_t first_task_ = 1;  // Tasks are numbered through all commits.
  std::vector<TraceGap> gaps_;
};

}  // namespace oprof
