#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "libop/model/profile.h"

namespace oprof {

// Times are those within the profile's range.
struct ProcessNode {
  const Process* process = nullptr;
  std::optional<std::size_t> parent;  // Always before its children.
  std::vector<std::size_t> children;  // In order of start.
  TimeRange life;
  Nanoseconds wall = 0;  // Its life, less the gaps in the recording.
  // By the kernel's clock if all its life is covered, else by a timer's samples, else unknown.
  std::optional<Nanoseconds> cpu;
  bool samples_lost = false;            // So that `cpu` may be too low.
  Nanoseconds runnable = 0;             // Summed over its threads; known only with OFF_CPU.
  std::optional<Nanoseconds> tree_cpu;  // With its descendants'.
  std::uint64_t samples = 0;
  // The file that it compiles, if it is the outermost compiler process for that file.
  std::string source;

  [[nodiscard]] std::optional<Nanoseconds> waiting() const {
    return cpu ? std::optional(std::max<Nanoseconds>(wall - *cpu, 0)) : std::nullopt;
  }
};

struct ProcessTree {
  explicit ProcessTree(const Profile& profile);

  std::vector<ProcessNode> nodes;  // One for each of the profile's processes.
  std::vector<std::size_t> roots;
  std::vector<std::optional<std::size_t>> node_of_task;
};

// Its command line, with spaces between the words.
std::string command_of(const Process& process);

// The one source file on a compiler's command line; empty if it is no compiler, or has several.
std::string compiled_source(const Process& process);

// Unknown if either is.
inline std::optional<Nanoseconds> sum_of(std::optional<Nanoseconds> a,
                                         std::optional<Nanoseconds> b) {
  return a && b ? std::optional(*a + *b) : std::nullopt;
}

}  // namespace oprof
