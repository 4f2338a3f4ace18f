// When the processes left CPUs idle, and which of them ran meanwhile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "report/analysis/load.h"
#include "report/analysis/process_tree.h"

namespace oprof {

// A step, of whole ticks, that gives a profile of that length enough detail.
Nanoseconds load_step(Nanoseconds length);

struct IdleStretch {
  TimeRange range;
  std::uint32_t idle_cpus = 0;
  std::optional<std::size_t> busiest;  // The node of the process that ran most meanwhile.
};

class IdleCpus {
 public:
  IdleCpus(const Profile& profile, const ProcessTree& tree);

  // It needs samples of CPU time, from one machine.
  [[nodiscard]] bool known() const { return !steps_.empty(); }
  [[nodiscard]] std::uint32_t cpus() const { return cpus_; }
  // The mean number of busy CPUs; nothing where it is known for none of that time.
  [[nodiscard]] std::optional<double> busy_cpus(TimeRange range) const;
  // Each time that the same number of CPUs stood idle, to the nearest one, in order. A CPU that a
  // thread was waiting for was not idle, whoever had it. Time that was not recorded, or in which
  // samples were lost, is left out.
  [[nodiscard]] std::vector<IdleStretch> idle_stretches() const;

 private:
  struct Step {
    LoadStep busy;
    Nanoseconds runnable = 0;
    std::vector<std::pair<std::size_t, Nanoseconds>> runners;
  };

  std::uint32_t cpus_ = 0;
  std::vector<TimeRange> timed_;
  std::vector<Step> steps_;
};

}  // namespace oprof
