// What perf notes beside its records: the machine, the command, build ids and the events' names.
// Each may be missing, empty or of a newer layout, and is then left out.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/model/slice.h"

namespace oprof {

// The key of the kernel among the build ids.
inline constexpr const char* kPerfKernelName = "[kernel.kallsyms]";

struct PerfFeatures {
  struct EventName {
    std::string name;
    std::optional<std::uint64_t> id;  // One of the event's sample ids.
  };

  void read(std::uint64_t feature, Bytes bytes);
  void read_build_ids(Bytes records);
  // From the descriptions that perf copied out of tracefs. Empty if there is none.
  [[nodiscard]] std::string tracepoint_name(std::uint64_t id) const;

  Host host;
  std::vector<std::string> command_line;
  // Raw, by path. Empty for a path that had several.
  std::map<std::string, std::string> build_ids;
  std::vector<EventName> event_names;  // In the order of the events.
  std::string tracing_data;
  // Wall-clock time less record time (perf record -k).
  std::optional<WallTime> clock_offset;
  bool has_processor_trace = false;
  bool has_counts_only = false;  // perf stat record
  bool has_parts = false;        // perf record --threads
};

}  // namespace oprof
