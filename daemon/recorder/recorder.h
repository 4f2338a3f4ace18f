// Records go in, and slices come out. A sample passes each stage once, in this order:
//
//   Tracker        merges records by time, and gives each sample its task and address space
//   UnwinderPool   finds its frames; if an image is still being read, it waits in WaitingSamples
//   ImageFilter    drops it unless it is wanted
//   StackInterner  enters its frames into the catalog
//   SliceBuilder   adds it to the count of its tick
//
// The live collector, opimport and the replay benchmark all drive this.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "daemon/code/stack_interner.h"
#include "daemon/recorder/image_filter.h"
#include "daemon/recorder/slice_builder.h"
#include "daemon/recorder/tracker.h"
#include "daemon/recorder/unwinder_pool.h"
#include "daemon/recorder/waiting_samples.h"

namespace oprof {

struct RecorderSettings {
  // The order of a report's columns, which must not depend on which event fires first.
  std::vector<std::uint32_t> event_order;
  std::vector<std::string> image_filter;
  bool keep_idle = true;
  bool command_lines = true;
  Nanoseconds sample_delay = 0;  // How long after its time a source may give a sample.
};

struct CutOptions {
  WeightScale scale;
  MachineTimes times;            // Spent during the slice.
  bool exact_cpu_times = false;  // Of the processes that are still running.
};

// What is stored at once: a stretch of time, split where losses begin and end.
struct Commit {
  CatalogGrowth growth;  // The rows that the slices need, beside those of earlier commits.
  std::vector<Slice> slices;
};

// Times are CLOCK_MONOTONIC. Use from one thread.
class Recorder {
 public:
  // The callbacks in `tasks` are filled in here. `workers` threads may unwind beside the caller's.
  Recorder(ImageRegistry& images, TaskTableConfig tasks, unsigned workers = 0);

  // Its number, for samples.
  std::uint32_t add_event(const Event& event);
  void configure(const RecorderSettings& settings);
  // Added to a record's time, it gives the wall-clock time.
  void set_clock_offset(WallTime offset);

  // Learns from /proc who is running.
  void survey(Nanoseconds now) { tasks_.survey(now); }
  // Starts the slice. A sample from before then is counted in its first tick.
  void open(Nanoseconds time);
  // Afterwards nothing points into the batch's records, so their rings can be released...
  void record(Batch& batch);
  // ...before this, which counts the batch's losses and may read /proc.
  void end_batch(const Batch& batch, TaskOutlook outlook = {});
  void notice(const std::string& sentence) { counts_.notice(sentence); }
  // Task records from before `now` may be missing.
  void distrust_tasks(Nanoseconds now) { tasks_.on_overflow(now); }
  // No records come until the next survey().
  void pause() { tasks_.on_pause(); }

  // Samples wait while their images are being read.
  [[nodiscard]] bool has_waiting(Nanoseconds until = kNever) const {
    return waiting_.has_any(until);
  }
  [[nodiscard]] std::size_t waiting_bytes() const { return waiting_.bytes(); }
  // Call when the registry's ready_fd() is readable. Unless they `may_wait`, all are counted now.
  void retry_waiting(bool may_wait = true);
  // Later samples wait until the next open(), however ready they are.
  void hold_back_after(Nanoseconds time) { held_after_ = time; }

  // Ends the slice, and starts the next at the same moment.
  Commit cut(Nanoseconds time, const CutOptions& options = {});
  // Right after a cut: the next commit starts a segment, with a new catalog.
  void end_segment();

  [[nodiscard]] const Totals& totals() const { return counts_.totals(); }
  [[nodiscard]] std::size_t open_counts() const { return counts_.open_counts(); }
  [[nodiscard]] std::size_t threads() const { return unwinders_.threads(); }
  [[nodiscard]] std::size_t process_count() const { return tasks_.process_count(); }
  [[nodiscard]] std::uint64_t exec_count() const { return tasks_.exec_count(); }
  [[nodiscard]] bool has_cgroup_ids() const { return tasks_.has_cgroup_ids(); }
  [[nodiscard]] std::vector<pid_t> target_processes() const { return tasks_.target_processes(); }
  [[nodiscard]] std::vector<pid_t> target_threads() const { return tasks_.target_threads(); }

 private:
  static constexpr Nanoseconds kNever = std::numeric_limits<Nanoseconds>::max();

  void process_samples(bool may_wait);
  void count(std::span<Sample> samples, std::span<const Unwinding> unwound);

  ImageRegistry& images_;
  std::vector<Event> events_;
  CatalogStream catalog_;
  TaskTable tasks_;

  Tracker tracker_;
  UnwinderPool unwinders_;
  WaitingSamples waiting_;
  ImageFilter filter_;
  StackInterner interner_;
  SliceBuilder counts_{events_, catalog_};

  Nanoseconds held_after_ = kNever;
  bool segment_is_new_ = true;
  // On their way between two stages; members, so that their memory is used again.
  std::vector<Sample> samples_;
  std::vector<const Sample*> wanted_;
  std::vector<const Frames*> stacks_;
  std::vector<InternedSample> interned_;
};

}  // namespace oprof
