// What a daemon has been told to do, as a user says it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/recorder/trace_settings.h"
#include "events/resolve.h"
#include "libop/model/slice.h"
#include "libop/store/retention.h"

namespace oprof {

inline constexpr std::uint32_t kDeepestStack = 4096;
inline constexpr std::uint32_t kHistoryRateHz = 99;

struct Settings {
  std::vector<std::string> events;         // Empty for the default event.
  std::optional<std::uint32_t> callgraph;  // Unset: stacks, unless events are named.
  Separation separation;
  std::vector<std::string> image_filter;
  std::string vmlinux;
  bool idle = false;
  bool strict_events = false;
  bool command_lines = true;
  std::optional<std::uint64_t> max_size = Retention{}.max_size;
  std::optional<Nanoseconds> max_age = Retention{}.max_age;
  double max_overhead = 0;        // Percent; 0 for no limit.
  std::uint64_t ring_budget = 0;  // Bytes; 0 to choose.
  TraceSettings trace;

  // These have no effect. They are kept because scripts read them back from --status.
  std::uint64_t buffer_size = 0;
  std::uint64_t buffer_watershed = 0;
  std::uint64_t cpu_buffer_size = 0;

  // For events without a count. It comes with the directory, and is not stored.
  std::uint32_t default_rate_hz = kDefaultRateHz;

  [[nodiscard]] std::uint32_t stack_depth() const {
    return callgraph.value_or(events.empty() ? kDeepestStack : 0);
  }
  [[nodiscard]] Retention retention() const;
  bool operator==(const Settings&) const = default;
};

bool is_history_directory(const std::string& directory);
// The always-on service's directory has its own: a lower rate, and no command lines.
Settings default_settings(const std::string& directory);

// "library kernel thread cpu", as far as they are set.
std::vector<std::string> separation_words(Separation separation);

}  // namespace oprof
