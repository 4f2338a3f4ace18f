// Joins and cuts what was read of the machine. A reading may stand in many segments, as each one
// starts with those that hold, and counts once.
#pragma once

#include <vector>

#include "libop/model/machine_readings.h"

namespace oprof {

struct MachineReadings {
  std::vector<ProcessMemory> memory;
  std::vector<Tunable> tunables;

  [[nodiscard]] bool empty() const { return memory.empty() && tunables.empty(); }
  void append(MachineReadings later);
  // Leaves one entry for each process, and of each tunable its first value and its changes, in
  // order of time. The next two need that.
  void merge();
  // Leaves the readings of that time, and those that held as it began.
  void keep_time(TimeRange time);
  // Leaves each process's first reading, and its last in each step, with the peak of that step.
  void coarsen(Nanoseconds step);
};

}  // namespace oprof
