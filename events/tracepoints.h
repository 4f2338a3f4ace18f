// The kernel's list of tracepoints. Where tracefs is not mounted, it is reached through a mount
// that is attached nowhere, and that goes with this object or with the process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/unique_fd.h"

namespace oprof {

class Tracepoints {
 public:
  Tracepoints();

  // Why the list cannot be read; empty if it can.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  // The config of a PERF_TYPE_TRACEPOINT event.
  [[nodiscard]] std::optional<std::uint64_t> id(std::string_view subsystem,
                                                std::string_view event) const;
  // Sorted, as "SUBSYSTEM:EVENT".
  [[nodiscard]] std::vector<std::string> names() const;
  // A file below tracefs, such as "events/sched/sched_switch/format".
  [[nodiscard]] std::optional<std::string> read(std::string_view relative_path) const;

 private:
  UniqueFd root_;
  std::string obstacle_;
};

}  // namespace oprof
