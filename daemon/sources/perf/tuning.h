// Chooses one event's period while it runs.
#pragma once

#include <cstdint>
#include <optional>

#include "daemon/rings/ring_set.h"
#include "daemon/sources/perf/channels.h"
#include "daemon/sources/perf/flood_guard.h"
#include "daemon/sources/perf/rate_floor.h"
#include "daemon/sources/perf/rate_keeper.h"

namespace oprof {

class Tuning {
 public:
  Tuning(const Channel& channel, const ChannelOptions& options);

  // Returns the period that it calls for. Follow a new one with adopt() or refuse().
  std::uint64_t observe(Nanoseconds elapsed, const ChannelActivity& activity, double for_budget);
  void adopt(std::uint64_t period);
  void refuse() { guard_ = guard_before_; }

  // In force. A frequency, if the attr has one.
  [[nodiscard]] std::uint64_t period() const { return period_; }
  // Samples a second, for an event that was given a rate.
  [[nodiscard]] double rate() const;
  [[nodiscard]] bool is_flooded() const { return is_flooded_; }
  [[nodiscard]] bool is_slowed_for_budget() const {
    return for_budget_ > 1 && period_ != asked_.sample_period;
  }

 private:
  double own_slowdown(Nanoseconds elapsed, const ChannelActivity& activity);

  Event event_;
  perf_event_attr asked_;
  FloodGuard guard_;
  FloodGuard guard_before_ = guard_;
  std::optional<RateKeeper> keeper_;  // In place of the guard.
  RateFloor floor_;
  std::uint64_t period_ = asked_.sample_period;
  double for_budget_ = 1;  // The part of the slowdown in force.
  double wanted_for_budget_ = 1;
  // Those of sched_stat_sleep and its like are nanoseconds, and a raised count must span many.
  double counts_per_hit_ = 1;
  bool has_new_period_ = false;  // What is read next is partly of the one before.
  bool is_flooded_ = false;
};

}  // namespace oprof
