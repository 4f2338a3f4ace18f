#pragma once

#include <compare>
#include <map>
#include <utility>
#include <vector>

#include "libop/model/process_starts.h"
#include "libop/model/slice.h"

namespace oprof {

// Adds up an event that is a level. The counts that one process has in one tick of a slice are a
// reading, which states its whole level: a count of 0 says that nothing is left. The level of a
// stretch of time is each process's last reading in it.
class LatestLevels {
 public:
  // When a reading was taken: its tick, and the end of its slice, as two slices may share a tick.
  using Moment = std::pair<WallTime, WallTime>;

  struct Series {
    EventId event = 0;
    HostId host = 0;
    std::uint32_t pid = 0;
    WallTime start = 0;

    auto operator<=>(const Series&) const = default;
  };
  struct Reading {
    Moment taken;
    std::vector<Count> counts;
  };

  // As Detail::apart_by_recorder.
  explicit LatestLevels(bool apart_by_recorder = false) : apart_by_recorder_(apart_by_recorder) {}

  // Notes a reading in the stretch that begins at `step`. Readings may come in any order.
  void start(EventId event, WallTime step, HostId host, const Task& task, Moment taken) {
    latest(event, step, host, task, taken);
  }
  // `count.time` is the start of its stretch.
  void add(const Count& count, HostId host, const Task& task, Moment taken) {
    Reading& reading = latest(count.event, count.time, host, task, taken);
    if (reading.taken == taken) reading.counts.push_back(count);
  }

  [[nodiscard]] bool is_apart_by_recorder() const { return apart_by_recorder_; }
  // The readings of each are by the start of their stretch.
  [[nodiscard]] const std::map<Series, std::map<WallTime, Reading>>& series() const {
    return series_;
  }
  void move_to(CountTable& table) {
    for (const auto& [key, readings] : std::exchange(series_, {})) {
      for (const auto& [step, reading] : readings) {
        for (const Count& count : reading.counts) table.add(count);
      }
    }
  }

 private:
  Reading& latest(EventId event, WallTime step, HostId host, const Task& task, Moment taken) {
    ProcessKey process{host, task.pid, task.process_start};
    if (!apart_by_recorder_) process = processes_.first_key(process);
    Reading& reading = series_[{event, host, task.pid, std::get<WallTime>(process)}][step];
    if (taken > reading.taken) reading = {taken, {}};
    return reading;
  }

  bool apart_by_recorder_;
  SameProcesses processes_;
  std::map<Series, std::map<WallTime, Reading>> series_;
};

}  // namespace oprof
