// --trace and IRQ_TIME, measured by BPF programs. bpf/trace.bpf.c has the method.
#pragma once

#include "daemon/sources/source.h"

namespace oprof {

// Adds the source if the settings ask for either. Throws Error if this build, the kernel or our
// privileges do not allow it.
void open_trace_source(const SourceConfig& config, Sources& sources);

}  // namespace oprof
