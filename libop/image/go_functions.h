#pragma once

#include <vector>

#include "libop/image/symbol_table.h"

namespace oprof {

// From the table that Go's runtime needs for its own stack traces, and that stripping therefore
// leaves. Go 1.18 and later. Each name is followed by a NUL.
std::vector<FunctionSymbol> go_functions(const ElfFile& file);

}  // namespace oprof
