#pragma once

#include "daemon/sources/waits/records.h"

namespace oprof {

// Tells the BPF programs what each system call of this architecture acts on.
void write_call_rules(bpf::wait_control& control);

}  // namespace oprof
