// Attaches a BPF program to probes. Each lasts as long as its descriptor.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "events/probe_plan.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// BPF_TRACE_UPROBE_MULTI, which a program for user code must be loaded with.
inline constexpr int kManyUprobes = 48;

// A site's `function` and `values` go into its cookie as they are. Both return 0, or an errno.
int attach_in_file(int program, const ProbedFile& file, std::uint32_t uprobe_type,
                   const std::vector<ProbeSite>& sites, std::vector<UniqueFd>& links);
// To the tracepoint that `attr` names, or else to the start or the return of the function.
int attach_in_kernel(int program, perf_event_attr attr, const std::string& function,
                     const ProbeSite& site, std::vector<UniqueFd>& links);

}  // namespace oprof
