// opcontrol --status, in its three forms.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/settings/settings.h"
#include "libop/ipc/status_page.h"

namespace oprof {

struct SessionStatus {
  std::string directory;
  Settings settings;  // The daemon's if one runs, else the stored ones.
  std::optional<DaemonStatus> daemon;
  std::vector<EventStatus> events;  // What runs, or would.
  std::string event_problem;        // Why the stored events would not run.

  // The rest is only looked up for the long forms.
  std::uint64_t memory_bytes = 0;
  std::uint64_t peak_memory_bytes = 0;
  std::optional<std::uint64_t> stored_bytes;  // Nothing if we may not look.
  std::string kernel_release;
  std::size_t online_cpus = 0;
  bool hardware_counters = false;
  std::string default_event;
  std::optional<std::int64_t> paranoid;
};

SessionStatus gather_status(const std::string& directory, bool in_full);

std::string status_text(const SessionStatus& status, bool verbose);
std::string status_json(const SessionStatus& status);

}  // namespace oprof
