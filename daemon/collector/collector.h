// The one collector, behind oprofiled, operf and optop.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "daemon/collector/config.h"

namespace oprof {

class CollectorEngine;

// Samples a target into a session, on threads of its own, which block every signal.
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
  // Pauses and seals for good. Only statistics() may be called afterwards.
  void finish();

  // Cheap, and never waits for the disk. At most a second old; exact after a dump.
  [[nodiscard]] CollectorStatistics statistics() const;

 private:
  std::mutex one_at_a_time_;
  std::unique_ptr<CollectorEngine> engine_;
  bool finished_ = false;
};

}  // namespace oprof
