// The structures of the BPF program, for C++.
#pragma once

#include "events/probe_plan.h"

namespace oprof::bpf {
#include "daemon/sources/probes/bpf/probe_layouts.h"
}  // namespace oprof::bpf
