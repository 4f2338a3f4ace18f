#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "libop/query/profile.h"

namespace oprof {

// Times are those within the profile's range.
struct ProcessNode {
  const Process* process = nullptr;
  std::optional<std::size_t> parent;  // Always before its children.
  std::vector<std::size_t> children;  // In order of start.
  TimeRange life;
  Nanoseconds wall = 0;      // Its life, less the gaps in the recording.
  Nanoseconds cpu = 0;       // By the kernel's clock if all its life is covered, else by samples.
  Nanoseconds runnable = 0;  // Summed over its threads; known only with OFF_CPU.
  Nanoseconds tree_cpu = 0;  // With its descendants'.
  std::uint64_t samples = 0;
  // The file that it compiles, if it is the outermost compiler process for that file.
  std::string source;

  [[nodiscard]] Nanoseconds waiting() const { return wall > cpu ? wall - cpu : 0; }
};

struct ProcessTree {
  explicit ProcessTree(const Profile& profile);

  std::vector<ProcessNode> nodes;  // One for each of the profile's processes.
  std::vector<std::size_t> roots;
  std::vector<std::optional<std::size_t>> node_of_task;
};

// The one source file on a compiler's command line; empty if it is no compiler, or has several.
std::string compiled_source(const Process& process);

// The part of `range` that was recorded.
Nanoseconds covered_time(const Profile& profile, TimeRange range);

}  // namespace oprof
