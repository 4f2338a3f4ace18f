#pragma once

#include <vector>

#include "libop/cfi/code_block.h"
#include "libop/image/go_functions.h"

namespace oprof {

// Replaces `rows` with the function's, from Go's own table. `code` is the function's.
void go_function_rules(const GoFunction& function, const CodeBlock& code, const Architecture& cpu,
                       std::vector<RuleRow>& rows);

}  // namespace oprof
