// The system call `clone` returns twice: in its caller, and in a new thread that has no caller.
#pragma once

#include <cstdint>
#include <optional>

#include "libop/cfi/code_block.h"

namespace oprof {

bool is_clone_number(std::int64_t call_number, const Architecture& cpu);

struct CloneCode {
  AddressRange shared;  // Both threads may be here, and only the call's result tells which it is.
  AddressRange child;   // It calls the thread's function, and then ends the thread.
};

// `address` follows the system call. Nothing if no thread starts there, as in fork().
std::optional<CloneCode> find_clone_code(const CodeBlock& code, std::uint64_t address,
                                         const Architecture& cpu);

}  // namespace oprof
