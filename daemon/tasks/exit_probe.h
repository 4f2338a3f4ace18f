#pragma once

#include <memory>

#include "daemon/tasks/exit_accounting.h"

namespace oprof {

// Exact accounts, from a BPF program that sees each thread leave its CPU for the last time.
// Null before Linux 5.18, without BTF or privilege, and in a pid namespace.
std::unique_ptr<ExitAccounting> open_exit_probe(std::size_t cpus);

}  // namespace oprof
