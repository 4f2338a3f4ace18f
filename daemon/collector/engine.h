#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "daemon/collector/config.h"
#include "daemon/collector/cpu_watch.h"
#include "daemon/collector/governor.h"
#include "daemon/collector/round_pace.h"
#include "daemon/collector/sampler.h"
#include "daemon/collector/sleeper.h"
#include "daemon/collector/slice_writer.h"
#include "daemon/collector/task_feed.h"
#include "daemon/recorder/recorder.h"
#include "daemon/rings/clock.h"
#include "daemon/sources/perf/handover.h"

namespace oprof {

// The collector's state, and the thread that drains the rings in rounds.
class CollectorEngine {
 public:
  explicit CollectorEngine(CollectorConfig config);
  CollectorEngine(const CollectorEngine&) = delete;
  CollectorEngine& operator=(const CollectorEngine&) = delete;
  ~CollectorEngine();

  // For any thread, one call at a time.
  // Runs `request` between two rounds, waits for it, and passes on what it throws.
  void call(const std::function<void()>& request);
  // Opening can take long, so the caller's thread does it. Null if nothing need be opened anew.
  std::unique_ptr<Sampler> open_sampler(const SamplingSettings& settings);
  [[nodiscard]] CollectorStatistics statistics() const;
  void log(const std::string& line) const;

  // Only within call(). The futures end when the disk has done its part.
  void start();
  std::future<void> pause();
  std::future<void> dump();
  // Gives back the sampler that is no longer needed.
  std::unique_ptr<Sampler> apply(SamplingSettings settings, std::unique_ptr<Sampler> sampler);
  std::future<void> end_segment();
  SliceWriter& writer() { return writer_; }

 private:
  void run();
  void step();
  bool sleep(bool eager_for_images);  // Whether a round is due.
  [[nodiscard]] RoundPace::Plan plan_round() const;
  void round(bool settle = false, Handover* handover = nullptr);
  void await_images(Nanoseconds patience);
  void finish_images();
  void cross_clock_step(WallTime offset);
  void set_clock_offset(WallTime offset);
  // `times` are the machine's as of `until`.
  std::future<void> commit(Nanoseconds until, bool exact_times,
                           MachineTimes times = Procfs().machine_times());
  void govern();
  void follow_cpus(std::vector<int> changed);
  void publish();

  UniqueFd wake_;
  mutable std::mutex mutex_;
  std::packaged_task<void()> request_;
  CollectorStatistics statistics_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;

  CollectorConfig config_;
  RingScope scope_;
  ImageRegistry images_;
  Recorder recorder_;
  TaskFeed feed_;
  SliceWriter writer_;
  std::unique_ptr<Sampler> sampler_;
  CpuWatch cpu_watch_;
  ClockAnchor clock_;
  OverheadBudget budget_;

  bool sampling_ = false;
  bool trim_due_ = false;
  RoundPace pace_;
  Sleeper sleeper_;
  Batch batch_;
  Nanoseconds horizon_ = 0;  // Every record from before then has been taken in.
  Nanoseconds commit_due_ = 0;
  MachineTimes committed_times_;
  Nanoseconds governed_at_ = 0;
  Nanoseconds kept_up_at_ = 0;
  struct Costs {
    Nanoseconds time = 0;
    Nanoseconds busy = 0;
    Nanoseconds own_cpu = 0;
  };
  [[nodiscard]] Costs measure_costs();
  Costs costs_;
  std::vector<std::string> logged_notices_;
  std::exception_ptr failure_;  // What ended the sampling for good.
};

}  // namespace oprof
