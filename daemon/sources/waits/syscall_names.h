#pragma once

#include <cstdint>
#include <string>

namespace oprof {

// On the architecture that we were built for; "syscall_N" if the number is not known.
std::string syscall_name(std::uint32_t number, bool is_32_bit);
// "ENOENT".
std::string error_name(int errnum);

}  // namespace oprof
