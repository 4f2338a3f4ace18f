#pragma once

#include <memory>

#include "daemon/tasks/exit_accounting.h"

namespace oprof {

// Exact accounts, from BPF programs that see each thread exit and, some milliseconds after it was
// reaped, be freed. Null before Linux 5.8, without BTF or privilege, and in a pid namespace.
std::unique_ptr<ExitAccounting> open_exit_probe(std::size_t cpus);

}  // namespace oprof
