// OFF_CPU, SYSCALL_TIME and LOCK_WAIT, measured by BPF programs. bpf/recorder.h has the method.
#pragma once

#include <memory>

#include "daemon/sources/source.h"

namespace oprof {

// Throws if this build, the kernel or our privileges do not allow one of the events.
std::unique_ptr<SampleSource> open_wait_source(const SourceConfig& config);

}  // namespace oprof
