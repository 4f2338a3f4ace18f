// OFF_CPU, SYSCALL_TIME, LOCK_WAIT and I/O, measured by BPF programs. bpf/recorder.h has the
// method.
#pragma once

#include "daemon/sources/source.h"

namespace oprof {

// Adds the sources of such events in the settings. Throws Error if this build, the kernel or our
// privileges do not allow it.
void open_wait_sources(const SourceConfig& config, Sources& sources);

}  // namespace oprof
