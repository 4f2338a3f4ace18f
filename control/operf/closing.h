// What operf says at the end about how much it saw.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/sources/source.h"

namespace oprof {

struct CpuTimes {
  Nanoseconds user_time = 0;
  Nanoseconds system_time = 0;
};

struct RunFacts {
  SamplingSettings settings;
  CollectorStatistics statistics;
  std::optional<CpuTimes> command;  // If it was the target, and was profiled to its end.
  bool saw_kernel = true;           // Whether we were allowed to.
  int exit_status = 0;              // Of `command`.
  Nanoseconds elapsed = 0;

  // For the closing lines of a command that was repeated.
  void add_earlier(const RunFacts& earlier);
};

// The shortfall and its causes, if any; then a line with the share of the CPU time sampled.
std::vector<std::string> closing_lines(const RunFacts& facts);

// Whether the command failed before it did any work, so that its few samples are no profile.
bool is_false_start(const RunFacts& facts);

// Whether more than 0.01% of the samples were lost.
bool lost_many(const DaemonStatus& statistics);

}  // namespace oprof
