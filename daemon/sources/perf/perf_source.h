// Timers, counters, tracepoints and probes: the events that perf_event_open writes into rings.
#pragma once

#include "daemon/sources/source.h"

namespace oprof {

// Adds one source for all such events in the settings, if there are any. Throws Error.
void open_perf_source(const SourceConfig& config, Sources& sources);

}  // namespace oprof
