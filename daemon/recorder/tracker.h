#pragma once

#include <cstddef>
#include <vector>

#include "daemon/images/registry.h"
#include "daemon/recorder/batch.h"
#include "daemon/recorder/throttle_meter.h"
#include "daemon/tasks/task_table.h"

namespace oprof {

inline constexpr std::size_t kMostSamplesAtOnce = 4096;

// Has the table tell `images` of the mappings and programs that come and go.
TaskTableConfig with_images(TaskTableConfig config, ImageRegistry& images);

// Walks through a batch in order of time. Records of tasks and mappings go to the table, and each
// sample leaves with its task and address space as they were then. Its stack stays in the ring.
// This is the one stage that cannot be shared among threads.
class Tracker {
 public:
  Tracker(TaskTable& tasks, ImageRegistry& images, const std::vector<Event>& events)
      : tasks_(tasks), images_(images), events_(events) {}

  void configure(bool keep_idle, bool has_late_samples) {
    keep_idle_ = keep_idle;
    has_late_samples_ = has_late_samples;
  }
  // Losses that the records tell of are added to the batch.
  void begin(Batch& batch);
  // Fills the empty `samples` with the next `enough` or so. False once the batch has no more.
  bool next(std::vector<Sample>& samples, std::size_t enough);

 private:
  bool take(const RecordRef& record, std::vector<Sample>& samples);
  void take_sample(const SampleRecord& taken, const RecordRef& record,
                   std::vector<Sample>& samples);
  void take_mmap(const MapRecord& map, std::vector<Sample>& samples);
  void supply_exit_stack(Sample& sample, TrackedThread& thread);
  void give(Sample&& sample, TrackedThread& thread, std::uint64_t cgroup_id,
            std::vector<Sample>& samples);

  TaskTable& tasks_;
  ImageRegistry& images_;
  const std::vector<Event>& events_;
  ThrottleMeter throttles_;
  bool keep_idle_ = true;
  bool has_late_samples_ = false;

  Batch* batch_ = nullptr;
  std::size_t next_record_ = 0;
  std::vector<Sample> decoded_;  // From batches' `samples`, in order of time.
  std::size_t next_decoded_ = 0;
  std::vector<std::size_t> in_exec_;  // Samples from before their new program was mapped.
};

}  // namespace oprof
