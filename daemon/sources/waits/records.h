// The structures of the BPF programs, for C++.
#pragma once

#include <linux/types.h>

namespace oprof::bpf {
#include "daemon/sources/waits/bpf/shared.h"
}  // namespace oprof::bpf
