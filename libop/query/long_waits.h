#pragma once

#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "libop/model/wait_times.h"

namespace oprof {

// Picks Profile::long_waits from counts of OFF_CPU as they are read. Its size depends on the number
// of threads and stacks, and not on the length of the time.
class LongWaits {
 public:
  // Those that touch `selected` never give way to those that do not.
  explicit LongWaits(TimeRange selected) : selected_(selected) {}

  // `count` has its stored time, and a `longest` of kShortestLongWait or more.
  void add(const Count& count, bool runnable);
  [[nodiscard]] std::vector<Count> finish() &&;

 private:
  // A wait that lasts is reported again at each commit, and counts as a sample only at its end.
  struct Latest {
    WallTime ended = 0;
    Count unfinished;
  };

  void keep(const Count& count, bool runnable);

  TimeRange selected_;
  std::map<std::pair<TaskId, bool>, Latest> latest_;
  std::map<std::tuple<TaskId, LocationId, StackId, bool, bool>, std::vector<Count>> kept_;
};

}  // namespace oprof
