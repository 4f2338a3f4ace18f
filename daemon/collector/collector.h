// The one collector, behind oprofiled, operf and optop.
#pragma once

#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <optional>

#include "daemon/collector/drainer.h"
#include "daemon/collector/governor.h"
#include "daemon/collector/machine_watch.h"

namespace oprof {

// Samples a target into a session, on threads of its own, which block every signal.
// On one of them it runs the Drainer's rounds, the Committer's commits and the Governor's rates.
// Any thread may call any method. Each returns when it is done, and is safe to repeat.
// Fork a command before making one: a child of this process inherits nothing that it needs.
class Collector {
 public:
  // Opens the events, paused. Throws Error if the kernel or the directory refuses.
  explicit Collector(CollectorConfig config);
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  ~Collector();  // As finish(), but it only logs a failure.

  void start();
  // Stops sampling, then dumps.
  void pause();
  // Everything sampled before the call is committed on return. Throws if it cannot be stored.
  void dump();
  // Takes effect at once, and keeps earlier samples. If it throws, nothing has changed.
  void reconfigure(SamplingSettings settings);
  // Dumps and seals, then runs `action` on the caller's thread while no segment is open: the time
  // to rename or erase samples/current. Sampling goes on meanwhile, into the next segment.
  // `action` also runs if the disk is full, since it may be the cure.
  void between_segments(const std::function<void()>& action);
  // Saves what the flight recorder holds as a profile, in a directory that exists.
  void snapshot(const std::string& directory);
  // Pauses and seals for good. Only statistics() may be called afterwards.
  void finish();

  // Cheap, and never waits for the disk. At most a second old; exact after a dump.
  [[nodiscard]] CollectorStatistics statistics() const;

 private:
  struct ThreadSetup;
  Collector(CollectorConfig& config, const ThreadSetup&);
  // Runs `request` on the draining thread, between two rounds, and passes on what it throws.
  void call(const std::function<void()>& request);
  std::vector<pid_t> list_target(bool threads);
  std::optional<SourceSet> open(const SamplingSettings& settings);
  void log(const std::string& line);
  [[nodiscard]] Nanoseconds cpu_time_used() const;

  // On the draining thread. The futures end when the disk has done its part.
  void turn();
  void step();
  void start_sampling();
  std::future<void> stop_sampling();
  std::future<void> commit_all();
  void apply(SamplingSettings settings, std::optional<SourceSet>& sources);
  void cross_clock_step(WallTime offset);
  void set_clock_offset(WallTime offset);
  std::future<void> commit(MachineTimes times, bool exact_times);
  MachineTimes read_machine_times();
  void await_machine_readings();
  void follow_cpus(const std::vector<int>& online);
  void publish();

  JobThread thread_;
  CollectorConfig config_;
  RingScope scope_;
  ImageRegistry images_;
  MachineWatch machine_;
  Recorder recorder_;
  SliceWriter writer_;
  Committer committer_;
  ClockAnchor clock_;
  Drainer drainer_;
  Governor governor_;
  Nanoseconds kept_up_at_ = 0;
  std::exception_ptr failure_;  // What ended the sampling for good.

  std::mutex one_at_a_time_;
  bool is_open_ = false;
  mutable std::mutex mutex_;
  CollectorStatistics statistics_;
};

}  // namespace oprof
