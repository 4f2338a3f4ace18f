#pragma once

#include <cstdint>
#include <unordered_map>

#include "libop/base/time.h"

namespace oprof {

// The kernel stops an event that fires too often until its next tick, and nothing counts
// meanwhile. This estimates what was missed from the pace just before, so that weights stay true.
// Calls come in order of time.
class ThrottleMeter {
 public:
  // Gives the sample's weight: its period, and what its thread was owed.
  std::uint64_t on_sample(std::uint32_t event, std::uint32_t cpu, std::uint32_t tid,
                          Nanoseconds time, std::uint64_t period);
  void on_throttle(std::uint32_t event, std::uint32_t cpu, Nanoseconds time);
  // Gives the number of samples missed.
  std::uint64_t on_unthrottle(std::uint32_t event, std::uint32_t cpu, Nanoseconds time);
  // The time of the event's last sample on that CPU; 0 if that is not known.
  Nanoseconds last_sample(std::uint32_t event, std::uint32_t cpu) {
    return counter(event, cpu).last_sample;
  }

 private:
  struct Counter {
    Nanoseconds last_sample = 0;  // 0 after a throttle.
    Nanoseconds throttled_at = 0;
    double gap = 0;  // Between samples, lately.
    std::uint32_t tid = 0;
    std::uint64_t period = 0;
  };
  static std::uint64_t key(std::uint32_t event, std::uint32_t cpu_or_tid) {
    return std::uint64_t{event} << 32 | cpu_or_tid;
  }
  Counter& counter(std::uint32_t event, std::uint32_t cpu) { return counters_[key(event, cpu)]; }

  std::unordered_map<std::uint64_t, Counter> counters_;
  // By thread, since the tick that lifts a throttle is often the one that switches it out.
  std::unordered_map<std::uint64_t, std::uint64_t> owed_;
};

}  // namespace oprof
