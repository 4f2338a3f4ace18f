#pragma once

#include <cstdint>
#include <optional>

#include "control/operf/recording_run.h"
#include "libop/base/command_line.h"

namespace oprof {

// operf --heap[=BYTES].
class HeapOption {
 public:
  explicit HeapOption(CommandLine& line);

  [[nodiscard]] bool is_chosen() const { return is_chosen_; }
  // Has a command preload the library, and warns if it cannot. Throws Error for a running process
  // that lacks it.
  void apply_to(RunRequest& request) const;

 private:
  bool is_chosen_ = false;
  std::optional<std::uint64_t> interval_;
};

}  // namespace oprof
