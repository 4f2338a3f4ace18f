// DIR/status: a page of shared memory, where others read the daemon's state without waking it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/time.h"
#include "libop/model/slice.h"

namespace oprof {

struct EventStatus {
  std::string spec;  // What really runs, with its present count or rate.
  std::uint64_t samples = 0;
  double share_running = 1;  // Under 1 if it shares a counter.

  bool operator==(const EventStatus&) const = default;
};

// Counters start with the daemon.
struct DaemonStatus {
  pid_t pid = 0;
  bool sampling = false;  // False while paused.
  WallTime started = 0;
  WallTime updated = 0;
  WallTime last_commit = 0;
  std::string storage_error;  // Why the last commit failed; empty if it did not.
  std::uint64_t samples = 0;
  std::uint64_t unmapped_samples = 0;
  std::uint64_t truncated_stacks = 0;
  std::uint64_t lost_samples = 0;
  std::vector<Loss> losses;
  double overhead = 0;  // Lately, in percent of the busy CPU time, the kernel's share included.
  std::uint64_t ring_bytes = 0;
  std::uint64_t stack_copy_bytes = 0;
  std::uint64_t cpus = 0;
  std::uint64_t processes = 0;
  Nanoseconds cpu_time = 0;  // Its helpers' included.
  std::string settings;      // Those in force, as the text of a daemonrc.
  std::vector<EventStatus> events;
  std::vector<std::string> notices;

  bool operator==(const DaemonStatus&) const = default;
};

// The writing side. It replaces whatever page is there, so hold the SessionLock.
class StatusPage {
 public:
  StatusPage(const std::string& directory, std::optional<gid_t> readers, const DaemonStatus& first);
  ~StatusPage();

  void publish(const DaemonStatus& status);

 private:
  struct Mapping;
  std::string path_;
  std::unique_ptr<Mapping> mapping_;
};

// Whether a daemon made this file, be it alive or not.
bool is_status_page(const std::string& path);
// Nothing unless a daemon is alive there. Throws if we may not look.
std::optional<DaemonStatus> read_daemon_status(const std::string& directory);

}  // namespace oprof
