#pragma once

#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/collector/drainer.h"
#include "daemon/collector/governor.h"

namespace oprof {

// Puts the collector's parts together, and runs them on the draining thread: the Drainer's rounds,
// the Committer's commits, the Governor's rates, and between them the requests of other threads.
class CollectorEngine {
 public:
  explicit CollectorEngine(CollectorConfig config);
  CollectorEngine(const CollectorEngine&) = delete;
  CollectorEngine& operator=(const CollectorEngine&) = delete;
  ~CollectorEngine() { thread_.stop(); }

  // For any thread.
  // Runs `request` between two rounds, waits for it, and passes on what it throws.
  void call(const std::function<void()>& request);
  // Opening can take long, so the caller's thread does it. None if nothing need be opened anew.
  std::optional<SourceSet> open(const SamplingSettings& settings);
  [[nodiscard]] CollectorStatistics statistics() const;
  void log(const std::string& line);

  // Only within call(). The futures end when the disk has done its part.
  void start();
  std::future<void> pause();
  std::future<void> dump();
  // Leaves in `sources` those that are no longer needed.
  void apply(SamplingSettings settings, std::optional<SourceSet>& sources);
  std::future<void> end_segment() { return committer_.end_segment(); }
  SliceWriter& writer() { return writer_; }

 private:
  void turn();
  void step();
  void cross_clock_step(WallTime offset);
  ProcessSet target_now();
  void set_clock_offset(WallTime offset);
  std::future<void> commit(MachineTimes times, bool exact_times);
  MachineTimes read_machine_times();
  void follow_cpus(const std::vector<int>& online);
  [[nodiscard]] Nanoseconds cpu_time_used() const;
  void publish();

  JobThread thread_;
  CollectorConfig config_;
  RingScope scope_;
  ImageRegistry images_;
  Recorder recorder_;
  SliceWriter writer_;
  Committer committer_;
  ClockAnchor clock_;
  Drainer drainer_;
  Governor governor_;
  Nanoseconds kept_up_at_ = 0;
  std::exception_ptr failure_;  // What ended the sampling for good.

  mutable std::mutex mutex_;
  CollectorStatistics statistics_;
};

}  // namespace oprof
