// How long a routine of assembly is that states no size.
//
// It need not reach to the next symbol: routines that lost their names to `strip` may lie between.
// So we follow its branches from the entry, and claim only the code that they lead to.
#pragma once

#include <cstddef>

#include "libop/base/byte_reader.h"
#include "libop/cfi/architecture.h"

namespace oprof {

// `code` goes from the entry to the next symbol. Where the instructions leave doubt, as at a jump
// through a register, the rest is the routine's only if the file `names_local_code`.
std::size_t routine_size(Bytes code, const Architecture& cpu, bool names_local_code);

}  // namespace oprof
