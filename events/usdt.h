// The probes that a program declares itself, with <sys/sdt.h>.
#pragma once

#include "events/probe_plan.h"

namespace oprof {

// The spec's words are the path, and globs for the provider and the name. Throws Error.
ProbePlan plan_usdt(const EventSpec& spec);

}  // namespace oprof
