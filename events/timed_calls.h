// The probes of calls:FILE:GLOB.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "events/probe_plan.h"

namespace oprof {

// In place of FILE.
inline constexpr std::string_view kKernelWord = "kernel";

// Both throw Error if nothing matches that can be timed, or if too much does.
ProbePlan plan_calls_in_file(const EventSpec& spec);
ProbePlan plan_calls_in_kernel(const EventSpec& spec);

// A place in a caller at which calls are known to be over.
struct CallerSite {
  ProbeSite site;
  std::string callee;  // Of the call before it; empty if it is for exceptions or longjmp.
};

// After the file's calls of those functions, and where it throws, catches or jumps far.
std::vector<CallerSite> find_caller_sites(const ProbedFile& file,
                                          const std::set<std::string>& callees);

}  // namespace oprof
