// Timed calls, USDT probes, and probes that read values: the events that have a ProbePlan.
#pragma once

#include "daemon/sources/source.h"

namespace oprof {

// Adds one source for all such events in the settings. Throws Error if this build, the kernel or
// our privileges do not allow it.
void open_probe_source(const SourceConfig& config, Sources& sources);

}  // namespace oprof
