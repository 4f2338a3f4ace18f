#pragma once

#include <functional>
#include <vector>

#include "daemon/collector/committer.h"
#include "daemon/collector/config.h"
#include "daemon/collector/cpu_watch.h"
#include "daemon/collector/job_thread.h"
#include "daemon/collector/round_pace.h"
#include "daemon/collector/sleeper.h"
#include "daemon/collector/source_set.h"
#include "daemon/collector/task_feed.h"
#include "daemon/recorder/recorder.h"
#include "daemon/rings/clock.h"

namespace oprof {

// Drains the task feed and the sources into the Recorder, in rounds, and sleeps in between.
// Whatever else its thread has to wait for, it waits for here, so that the rounds go on.
class Drainer {
 public:
  struct Parts {
    const CollectorConfig& config;
    Recorder& recorder;
    ImageRegistry& images;
    Committer& committer;
    ClockAnchor& clock;
    int wake_fd;  // It ends a sleep.
  };
  Drainer(Parts parts, const RingScope& scope);

  // Task records are collected from here on, and samples from start().
  void follow_tasks();
  // Gives the time from which on there are samples.
  Nanoseconds start();
  // With a last round, unless something has `failed`.
  void stop(bool failed = false);
  // As late after stop() as may be, since the CPU times of ended threads may yet be corrected.
  void close_accounts();
  // Stops the present sources with a last round, just as `next` is about to start.
  void hand_over(const SourceSet& next);
  void swap_sources(SourceSet& other);

  // Says whether a round is due.
  bool sleep(bool eager_for_images = false);
  void round(bool settle = false);
  // Waits for the images of the samples from `before` then. If later ones are held back meanwhile,
  // it gives up before they outgrow their room.
  void await_images(Nanoseconds before, bool others_are_held);
  // The same for all so far, and then for the last names.
  void finish_images();
  // Has another thread do what may block, such as reading /proc or /sys.
  void run_aside(const std::function<void()>& work);

  [[nodiscard]] bool has_cpu_news() const { return !dead_cpus_.empty(); }
  // Opens and closes rings, so that they are on the CPUs that are `online`.
  void follow_cpus(const std::vector<int>& online);
  // For where the kernel tells of no CPU that left and came back. Call it at long intervals.
  void look_for_dead_cpus();

  [[nodiscard]] bool is_sampling() const { return sampling_; }
  // Every task record from before then has been taken in.
  [[nodiscard]] Nanoseconds horizon() const { return batch_.time.end; }
  [[nodiscard]] const SourceSet& sources() const { return sources_; }
  [[nodiscard]] std::size_t task_ring_bytes() { return feed_.rings().ring_bytes(); }

 private:
  [[nodiscard]] RoundPace::Plan plan_round() const;

  Parts parts_;
  TaskFeed feed_;
  SourceSet sources_;
  CpuWatch cpu_watch_;
  std::vector<int> cpus_;
  std::vector<int> dead_cpus_;
  bool sampling_ = false;
  RoundPace pace_;
  Sleeper sleeper_;
  Batch batch_;
  JobThread aside_;
};

}  // namespace oprof
