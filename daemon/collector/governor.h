// Decides how much to slow sampling down. A slowdown multiplies an event's period.
#pragma once

#include "daemon/sources/source.h"
#include "libop/base/time.h"

namespace oprof {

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

// Measures what sampling costs, and has the sources keep to the budget.
class Governor {
 public:
  struct Costs {  // So far, at `time`.
    Nanoseconds time = 0;
    Nanoseconds busy = 0;
    Nanoseconds own_cpu = 0;
  };

  void set_limit(double percent, const SourceTraits& traits, const Sources& sources);
  void start(Costs costs);
  // Ignores costs that come too soon after the last.
  void observe(Costs costs, const Sources& sources);
  // Call it after each round.
  void govern(Nanoseconds now, const Sources& sources);
  [[nodiscard]] const OverheadBudget& budget() const { return budget_; }

 private:
  OverheadBudget budget_;
  Costs costs_;
  Nanoseconds governed_at_ = 0;
};

}  // namespace oprof
