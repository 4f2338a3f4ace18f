// Records go in, and slices come out. A sample passes each stage once, in this order:
//
//   Tracker        merges records by time, and gives each sample its task and address space
//   UnwinderPool   finds its frames
//   StackInterner  enters them into the catalog, if the ImageFilter wants the sample
//   Sinks          keep what is more than a sum, such as live allocations
//   SliceBuilder   adds the FinishedSample to the count of its tick
//
// It reads no file itself: the ImageRegistry and the ProcessReader do, on threads of their own.
// Meanwhile the samples that need their answers lie in WaitingSamples.
// The live collector, opimport and the replay benchmark all drive this.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "daemon/code/stack_interner.h"
#include "daemon/recorder/image_filter.h"
#include "daemon/recorder/sink.h"
#include "daemon/recorder/slice_builder.h"
#include "daemon/recorder/totals.h"
#include "daemon/recorder/trace_settings.h"
#include "daemon/recorder/tracker.h"
#include "daemon/recorder/unwinder_pool.h"
#include "daemon/recorder/wait_labels.h"
#include "daemon/recorder/waiting_samples.h"

namespace oprof {

struct RecorderSettings {
  // The order of a report's columns, which must not depend on which event fires first.
  std::vector<std::uint32_t> event_order;
  std::vector<std::string> image_filter;
  bool keep_idle = true;
  bool command_lines = true;
  TraceSettings trace;
};

struct BatchOutlook {
  bool exec_storm = false;  // A program that has only just started will be gone by the next batch.
  bool settle = false;      // A cut follows, so what /proc has been asked is worth a short wait.
};

struct CutOptions {
  WeightScale scale;
  MachineTimes times;            // Spent during the slice.
  bool exact_cpu_times = false;  // Of the processes that are still running.
};

// Times are CLOCK_MONOTONIC. Use from one thread.
class Recorder {
 public:
  // `workers` threads may unwind beside the caller's. Samples that wait get `waiting_rooms` times
  // the usual room.
  Recorder(ImageRegistry& images, TaskTableConfig tasks, unsigned workers = 0,
           unsigned waiting_rooms = 1);

  // Its number, for samples.
  std::uint32_t add_event(const Event& event);
  void configure(const RecorderSettings& settings);
  // Added to a record's time, it gives the wall-clock time.
  void set_clock_offset(WallTime offset);

  // Learns from /proc who is running. It waits for that, so call it before sampling starts.
  void survey(Nanoseconds now);
  // Starts the slice. A sample from before then is counted in its first tick.
  void open(Nanoseconds time);
  // Afterwards nothing points into the batch's records, so their rings can be released...
  void record(Batch& batch);
  // ...before this, which counts the batch's losses and asks for command lines.
  void end_batch(const Batch& batch, BatchOutlook outlook = {});
  void notice(const std::string& sentence) { counts_.notice(sentence); }
  // Task records from before `now` may be missing.
  void distrust_tasks(Nanoseconds now) { survey_.on_overflow(now); }
  // Due once the first slice after a pause is open.
  void start(Nanoseconds time) {
    for (const auto& sink : sinks_) sink->start(time);
  }
  // No records come until the next survey().
  void pause() { survey_.on_pause(); }

  // Samples wait while their images or processes are being read.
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

  [[nodiscard]] const Totals& totals() const { return totals_; }
  [[nodiscard]] std::size_t open_counts() const { return counts_.open_counts(); }
  [[nodiscard]] bool slice_is_full() const;  // Then a cut is due, so that memory stays bounded.
  [[nodiscard]] std::size_t threads() const { return unwinders_.threads(); }
  [[nodiscard]] std::size_t process_count() const { return tasks_.processes().size(); }
  [[nodiscard]] std::uint64_t exec_count() const { return tracker_.exec_count(); }
  [[nodiscard]] ProcessSet target() const { return survey_.target(); }

 private:
  static constexpr Nanoseconds kNever = std::numeric_limits<Nanoseconds>::max();

  void process_samples(bool may_wait);
  void select(std::span<Sample> samples, std::span<const Unwinding> unwound, bool may_wait);
  FinishedSample finish(const Sample& sample, const Frames& frames, InternedSample stack);
  void deliver(const Sample& sample, const Frames& frames, FinishedSample finished);
  void put_aside(Sample sample);
  void drop(const Sample& sample);
  void lose(Loss loss, TimeRange time);
  void retry_incomplete();

  ImageRegistry& images_;
  std::vector<Event> events_;
  CatalogStream catalog_;
  TaskTable tasks_;
  TaskSurvey survey_{tasks_};

  Tracker tracker_{tasks_, survey_, images_, events_};
  UnwinderPool unwinders_;
  WaitingSamples waiting_;
  ImageFilter filter_;
  StackInterner interner_;
  WaitLabels wait_labels_;
  SliceBuilder counts_{events_, catalog_};
  std::vector<std::unique_ptr<Sink>> sinks_;
  TraceSink* trace_ = nullptr;  // One of them.

  Totals totals_;
  bool has_incomplete_ = false;  // Among the waiting samples.
  Nanoseconds held_after_ = kNever;
  bool segment_is_new_ = true;
  // On their way between two stages; members, so that their memory is used again.
  std::vector<Sample> samples_;
  std::vector<const Sample*> wanted_;
  std::vector<const Frames*> stacks_;
  std::vector<InternedSample> interned_;
};

}  // namespace oprof
