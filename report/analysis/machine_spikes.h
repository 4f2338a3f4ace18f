// What --spikes lists beside the samples' own: kills for lack of memory, large rises of it, and
// changes of tunables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

struct MachineSpike {
  std::string_view kind;  // "oom_kill", "memory" or "tunable".
  TimeRange time;
  std::string text;                        // Printable.
  const ProcessMemory* process = nullptr;  // Null for a tunable.
  std::uint64_t bytes = 0;
  std::uint64_t bytes_before = 0;
};

// In that order of kinds.
std::vector<MachineSpike> machine_spikes(const Profile& profile);

}  // namespace oprof
