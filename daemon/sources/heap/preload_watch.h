#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "daemon/rings/records.h"

namespace oprof {

// Finds the programs of a command that run without libopheap.so, so that their lack of allocations
// is not taken for a fact.
class PreloadWatch {
 public:
  explicit PreloadWatch(std::uint32_t command_pid) : programs_{{command_pid, {}}} {}

  // Gives the paths of those that these records show to have ended so.
  std::vector<std::string> follow(std::span<const RecordRef> records);
  // Whether the last records gave the process new code, or a thread of it a new name.
  [[nodiscard]] bool has_changed(std::uint32_t pid) const { return changed_.contains(pid); }

 private:
  struct Program {
    bool lacks_library = false;
    std::string path;  // The first file that it mapped.
  };

  std::unordered_map<std::uint32_t, Program> programs_;  // By pid.
  std::unordered_set<std::uint32_t> changed_;
};

}  // namespace oprof
