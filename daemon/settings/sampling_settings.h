#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "daemon/recorder/trace_settings.h"
#include "events/resolve.h"
#include "libop/model/slice.h"

namespace oprof {

// What may change while the collector runs.
struct SamplingSettings {
  std::vector<ResolvedEvent> events;
  std::uint32_t stack_depth = 0;  // 0 for no stacks.
  // Paths or globs. A sample is kept if its program or its code matches. Empty keeps all.
  std::vector<std::string> image_filter;
  bool sample_idle = false;
  bool command_lines = true;
  std::string vmlinux;            // Empty to name the kernel from kallsyms.
  std::uint64_t ring_budget = 0;  // Bytes for all CPUs together; 0 to choose.
  // Percent of the busy CPU time that profiling may cost, the kernel's share included.
  // 0 for no limit.
  double max_overhead = 0;
  // Bytes that the copies of lately sampled binaries may take under images/.
  std::uint64_t keep_limit = std::numeric_limits<std::uint64_t>::max() / 2;
  Separation separation;
  TraceSettings trace;
};

}  // namespace oprof
