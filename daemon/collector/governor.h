// Decides how much to slow sampling down. A slowdown multiplies an event's period.
#pragma once

#include <cstdint>

#include "libop/base/time.h"

namespace oprof {

// Keeps one event from choking a CPU. Bursts pass, so that a short run is counted exactly.
class FloodGuard {
 public:
  FloodGuard(double most_per_second, double burst)
      : limit_(most_per_second), burst_(burst), credit_(burst) {}

  // `samples` were taken on the busiest CPU, at the present slowdown.
  void observe(Nanoseconds elapsed, std::uint64_t samples, bool throttled);
  [[nodiscard]] double slowdown() const { return slowdown_; }

 private:
  double limit_;
  double burst_;
  double credit_;
  double slowdown_ = 1;
  Nanoseconds calm_for_ = 0;
};

// Keeps the whole cost within a share of the busy CPU time, counted as one CPU's at least.
class OverheadBudget {
 public:
  // 0 for no limit. It starts from `kernel_percent`, which the kernel alone would take of a busy
  // CPU at that rate.
  void set_limit(double percent, double samples_per_second, double kernel_percent);
  // `cost` is the collector's CPU time and the kernel's.
  void observe(Nanoseconds elapsed, Nanoseconds busy, Nanoseconds cost);

  [[nodiscard]] double slowdown() const { return slowdown_; }
  [[nodiscard]] double percent() const { return percent_; }
  // Even the lowest rate costs too much.
  [[nodiscard]] bool is_out_of_reach() const { return out_of_reach_; }

 private:
  double limit_ = 0;
  double percent_ = 0;
  double slowdown_ = 1;
  double most_slowdown_ = 1;
  bool out_of_reach_ = false;
  Nanoseconds calm_for_ = 0;
};

}  // namespace oprof
