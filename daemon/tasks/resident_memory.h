// Follows each process's resident and swapped memory, at a cost that does not grow with their
// number. Reading /proc/PID/status takes 30 µs, so it reads those that ran, in turn, as far as its
// budget goes. Samples tell who ran, and a look at a process's CPU clock, 2 µs, tells of the rest.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "daemon/tasks/oom_kills.h"
#include "daemon/tasks/procfs.h"
#include "daemon/tasks/tracked_task.h"

namespace oprof {

// Of a process that started, called exec, took a sample or ended.
struct ProcessNews {
  std::uint32_t pid = 0;
  WallTime start = 0;
  WallTime end = 0;
  Nanoseconds program_since = 0;  // 0 if it is older than the recording.
  std::string name;
  CgroupPath cgroup;
};

// Use from one thread, which may wait for /proc.
class ResidentMemory {
 public:
  explicit ResidentMemory(double reads_a_second, Procfs procfs = Procfs())
      : reads_a_second_(reads_a_second), procfs_(std::move(procfs)) {}

  // What has changed since the last look, which was `elapsed` ago.
  std::vector<ProcessMemory> look(const std::vector<ProcessNews>& news,
                                  const std::vector<OomKill>& kills, Nanoseconds elapsed);
  // Each living process's latest reading.
  [[nodiscard]] std::vector<ProcessMemory> latest() const;

 private:
  struct Followed {
    ProcessMemory memory;  // With its latest reading, if it has one.
    Nanoseconds program_since = 0;
    Nanoseconds cpu_time = -1;
    std::uint64_t high_water = 0;
    WallTime unchanged_at = 0;  // When the reading was last known to hold.
    bool is_due = false;
    bool is_named = false;
  };

  void hear(const ProcessNews& news);
  void match_kills();
  void make_due(Followed& process);
  void look_for_the_unsampled(Nanoseconds elapsed);
  void read(Followed& process);
  void add_reading(Followed& process, MemoryReading reading);

  double reads_a_second_;
  Procfs procfs_;
  std::map<std::uint32_t, Followed> followed_;
  std::deque<std::uint32_t> due_;
  double credit_ = 0;             // In reads.
  std::uint32_t clock_turn_ = 0;  // The last pids that had their turn.
  std::uint32_t read_turn_ = 0;
  std::uint64_t swap_used_ = 0;
  std::vector<OomKill> kills_;  // Whose process we have yet to hear of.
  std::vector<ProcessMemory> changes_;
};

}  // namespace oprof
