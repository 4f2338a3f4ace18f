#pragma once

#include <sys/types.h>

#include <cstdint>

namespace oprof {

// What a process and its helpers take: its resident set, their private pages, and all of the rings,
// BPF tables and memfds that they hold, which the kernel keeps whether or not they were touched.
std::uint64_t memory_kib(pid_t pid);

}  // namespace oprof
