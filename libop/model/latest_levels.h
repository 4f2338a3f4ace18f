#pragma once

#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "libop/model/slice.h"

namespace oprof {

// Adds up an event that is a level. The counts that one process has in one tick of a slice are a
// reading, which states its whole level: a count of 0 says that nothing is left. The level of a
// stretch of time is each process's last reading in it.
class LatestLevels {
 public:
  // When a reading was taken: its tick, and the end of its slice, as two slices may share a tick.
  using Moment = std::pair<WallTime, WallTime>;

  // Notes a reading in the stretch that begins at `step`. Readings may come in any order.
  void start(EventId event, WallTime step, HostId host, const Task& task, Moment taken) {
    latest(event, step, host, task, taken);
  }
  // `count.time` is the start of its stretch.
  void add(const Count& count, HostId host, const Task& task, Moment taken) {
    Reading& reading = latest(count.event, count.time, host, task, taken);
    if (reading.taken == taken) reading.counts.push_back(count);
  }

  void move_to(CountTable& table) {
    for (const auto& [key, reading] : std::exchange(readings_, {})) {
      for (const Count& count : reading.counts) table.add(count);
    }
  }

 private:
  struct Reading {
    Moment taken;
    std::vector<Count> counts;
  };

  Reading& latest(EventId event, WallTime step, HostId host, const Task& task, Moment taken) {
    Reading& reading = readings_[{event, step, host, task.pid, task.process_start}];
    if (taken > reading.taken) reading = {taken, {}};
    return reading;
  }

  std::map<std::tuple<EventId, WallTime, HostId, std::uint32_t, WallTime>, Reading> readings_;
};

}  // namespace oprof
