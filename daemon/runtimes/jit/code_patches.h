#pragma once

#include <cstddef>

#include "libop/base/byte_reader.h"

namespace oprof {

// How many bytes is_code_patch() needs on each side.
inline constexpr std::size_t kPatchMargin = 16;

// Whether the byte at `at` differs only as it does when a JVM patches a method that stays: to link
// a call, to follow an object that moved, or to bar its entry. For this machine's instructions.
bool is_code_patch(Bytes before, Bytes after, std::size_t at);

}  // namespace oprof
