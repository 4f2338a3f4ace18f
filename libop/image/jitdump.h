// jit-PID.dump, in which a runtime logs each function that it compiles: its name and its code, and
// in records before those, perhaps its lines and its unwind rules.
#pragma once

#include "libop/image/jit_symbols.h"

namespace oprof {

inline constexpr std::size_t kJitDumpHeaderSize = 40;

// `header` is the start of the file. Pieces must be able to hold 256 KiB.
JitEntries read_jitdump(Bytes header, Bytes piece, std::uint64_t from = 0);

}  // namespace oprof
