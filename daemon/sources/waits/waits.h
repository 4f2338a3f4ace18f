// OFF_CPU, SYSCALL_TIME and LOCK_WAIT, measured by BPF programs. bpf/recorder.h has the method.
#pragma once

#include "daemon/sources/source.h"

namespace oprof {

// Adds a source for each such event in the settings. Throws Error if this build, the kernel or our
// privileges do not allow it.
void open_wait_sources(const SourceConfig& config, Sources& sources);

}  // namespace oprof
