#pragma once

#include <future>
#include <mutex>
#include <optional>
#include <vector>

#include "daemon/collector/job_thread.h"
#include "daemon/collector/tunables.h"
#include "daemon/tasks/resident_memory.h"
#include "libop/model/readings.h"

namespace oprof {

// Reads the processes' memory and the kernel's settings, on a thread of its own. Call it from the
// draining thread, which it never holds up.
class MachineWatch {
 public:
  explicit MachineWatch(bool whole_system);

  // For TaskTableConfig::on_stirred.
  void hear_of(const ProcessPointer& process) { stirred_.push_back(process); }
  // After a round. It wakes only with the rounds, so an idle machine stays as quiet as it was.
  void look_if_due();
  // The future ends when all that was asked so far has been read.
  std::future<void> look();
  // For a new segment: take() will also give the readings that have not changed.
  void restate();
  // No more looks follow.
  void close();

  MachineReadings take();

 private:
  void read(const std::vector<ProcessNews>& news, Nanoseconds elapsed);
  void await_writes();
  void add(MachineReadings readings);

  const Nanoseconds look_every_;
  Nanoseconds looked_at_;
  std::vector<ProcessPointer> stirred_;

  // Its own thread's.
  std::unique_ptr<OomKills> kills_ = OomKills::watch();
  ResidentMemory memory_;
  std::optional<TunableReader> tunables_{std::in_place};
  Nanoseconds since_all_tunables_ = 0;

  std::mutex mutex_;
  MachineReadings fresh_;
  JobThread thread_;
};

}  // namespace oprof
