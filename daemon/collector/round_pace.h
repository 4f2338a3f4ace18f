#pragma once

#include <cstdint>

#include "libop/base/time.h"

namespace oprof {

// When to drain the rings next. A round starts with cold caches, and so costs as much as a hundred
// samples. But a file must be opened, and a command line read, while its process lives.
class RoundPace {
 public:
  struct Round {
    Nanoseconds horizon = 0;
    std::uint64_t task_records = 0;
    std::uint64_t execs = 0;
    std::uint64_t samples = 0;
    std::uint64_t cpus = 1;
  };
  struct Situation {
    bool whole_system = true;
    bool command_lines = false;
    bool doorbell_listens = false;  // No task record waits, and the next will wake us.
    bool has_other_work = false;
    Nanoseconds commit_due = 0;
    Nanoseconds time_to_fill = 0;   // For a sample ring; 0 if that is not known.
    double samples_per_second = 0;  // On one busy CPU.
  };
  struct Plan {
    Nanoseconds due = 0;
    bool watch_samples = true;  // Else the round is sure to come well before a ring is full.
  };

  void round_ended(const Round& round);
  void doorbell_rang(Nanoseconds time) { rang_at_ = time; }
  [[nodiscard]] bool in_exec_storm() const { return in_exec_storm_; }
  [[nodiscard]] Plan plan(const Situation& now) const;

 private:
  [[nodiscard]] Nanoseconds due_for_tasks(const Situation& now) const;

  Nanoseconds horizon_ = 0;
  Nanoseconds rang_at_ = 0;
  Nanoseconds last_busy_ = 0;
  Nanoseconds last_exec_ = 0;
  bool in_exec_storm_ = false;
  double samples_per_second_ = 0;
};

}  // namespace oprof
