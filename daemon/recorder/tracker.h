#pragma once

#include <cstddef>
#include <vector>

#include "daemon/images/registry.h"
#include "daemon/recorder/batch.h"
#include "daemon/recorder/throttle_meter.h"
#include "daemon/tasks/task_follower.h"

namespace oprof {

class TraceSink;

inline constexpr std::size_t kMostSamplesAtOnce = 4096;

// Walks through a batch in order of time. Records of tasks and mappings go to the table, and each
// sample leaves with its task and address space as they were then. Its stack stays in the ring.
// This is the one stage that cannot be shared among threads.
class Tracker {
 public:
  Tracker(TaskTable& tasks, TaskSurvey& survey, ImageRegistry& images,
          const std::vector<Event>& events)
      : tasks_(tasks), survey_(survey), images_(images), events_(events) {}

  void set_keep_idle(bool keep_idle) { keep_idle_ = keep_idle; }
  void set_trace(TraceSink& trace) { trace_ = &trace; }
  // Losses that the records tell of are added to the batch.
  void begin(Batch& batch);
  // Fills the empty `samples` with the next `enough` or so. False once the batch has no more.
  bool next(std::vector<Sample>& samples, std::size_t enough);
  // Gives a sample what it was `missing`, if that has come. False if it is outside the target.
  bool complete(Sample& sample);
  [[nodiscard]] std::uint64_t exec_count() const { return follower_.exec_count(); }

 private:
  bool admit_allocation(Sample& sample);
  void take_traced(const TraceRecord& record, std::vector<Sample>& samples);
  bool take(const RecordRef& record, std::vector<Sample>& samples);
  void take_sample(const SampleRecord& taken, const RecordRef& record,
                   std::vector<Sample>& samples);
  void take_mmap(const MapRecord& map, std::vector<Sample>& samples);
  void supply_exit_stack(Sample& sample, TrackedThread& thread);
  void give(Sample&& sample, TrackedThread& thread, std::uint64_t cgroup_id,
            std::vector<Sample>& samples);

  TaskTable& tasks_;
  TaskSurvey& survey_;
  TaskFollower follower_{tasks_, survey_};
  ImageRegistry& images_;
  const std::vector<Event>& events_;
  ThrottleMeter throttles_;
  TraceSink* trace_ = nullptr;
  bool keep_idle_ = true;

  Batch* batch_ = nullptr;
  std::size_t next_record_ = 0;
  std::size_t next_traced_ = 0;
  std::vector<Sample> decoded_;  // From batches' `samples`, in order of time.
  std::size_t next_decoded_ = 0;
  std::vector<std::size_t> in_exec_;  // Samples from before their new program was mapped.
};

}  // namespace oprof
