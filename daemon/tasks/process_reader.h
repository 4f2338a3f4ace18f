// What no task record tells has to be read from /proc, and that can hang: a process may hold its
// locks for ever, as when it waits for a dead file server. So the Recorder only asks, and the
// answers come back later as records.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "daemon/tasks/procfs.h"

namespace oprof {

enum class ProcTopic : std::uint8_t {
  kCensus,       // Which processes are there.
  kStatus,       // Of a process, with its threads. An answer of kMaps follows it.
  kMaps,         // Never asked alone.
  kNewMaps,      // The same, to fill a hole in what is known.
  kCommandLine,  // Of a process.
  kCgroup,       // Of a process.
  kCgroupName,   // Of a cgroup's id.
};

struct ProcQuestion {
  ProcTopic topic = ProcTopic::kCensus;
  std::uint64_t subject = 0;  // A pid, or a cgroup's id.
  std::uint32_t tid = 0;      // A thread of that process that is likely to be alive.
  Nanoseconds time = 0;       // Of the record that raised it.
  ProcessSet target;          // For a census.
};

// Only its topic's fields are filled in, and none for a process that is gone.
struct ProcAnswer {
  ProcQuestion question;
  Nanoseconds read_at = 0;  // By the records' clock.
  std::vector<pid_t> processes;
  std::optional<ProcessStat> status;
  WallTime start = 0;
  std::vector<std::pair<std::uint32_t, std::string>> threads;  // The live ones, with their names.
  std::string text;                                            // Maps, command line or cgroup.
  std::string program;                                         // Its path, beside the maps.
  // A cgroup of "/" that says little: the process is ending, or the host has other hierarchies.
  bool is_doubtful = false;
};

// Call it from one thread.
class ProcessReader {
 public:
  virtual ~ProcessReader() = default;

  virtual void ask(ProcQuestion question) = 0;
  // Those that have come. If there is none, it waits that long for one.
  virtual std::vector<ProcAnswer> take_answers(Nanoseconds patience) = 0;
  // Takes no lock of the process. -1 if it is gone.
  virtual Nanoseconds cpu_time(std::uint32_t pid) = 0;
};

}  // namespace oprof
