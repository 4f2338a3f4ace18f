#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "daemon/settings/sampling_plan.h"
#include "daemon/sources/source.h"

namespace oprof {

struct RunRequest {
  std::string directory;
  SamplingPlan plan;
  bool system_wide = false;
  std::optional<pid_t> pid;
  // With either of the two above, it only says for how long to record.
  std::vector<std::string> command;
  std::vector<std::string> environment;  // What the command gets beside ours.
  HeapListening heap;
  std::optional<Nanoseconds> duration;
  unsigned runs = 1;  // Of the command, if that is the target.
  bool append = false;
  bool verbose = false;
  std::string next_step;  // The report to suggest.
};

// Those that end a run, and SIGCHLD.
std::vector<int> signals_to_catch();

// Gives operf's exit status.
int record_profile(const RunRequest& request);

}  // namespace oprof
