// How a profile's processes ended. A run that ended early looks like a fast one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// A process has one or the other, or neither if its end was not seen.
std::optional<int> exit_status_of(const Process& process);
std::optional<int> fatal_signal_of(const Process& process);

// By a fault of its own. Other signals, as to the writer of a closed pipe, are everyday life.
bool has_crashed(const Process& process);

// "exited with status 2", "was killed by signal 11 (Segmentation fault)"; empty if it ended well,
// or was not seen to end.
std::string failure_of(const Process& process);

// A sentence for the runs that failed, and one for the crashes of other processes. Any bytes.
std::vector<std::string> failures_of(const Profile& profile);

}  // namespace oprof
