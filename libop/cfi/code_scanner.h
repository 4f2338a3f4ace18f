// Rules for code that has no unwind entry, read from its instructions.
//
// A bare frame-pointer walk loses the caller whenever a sample falls in a prologue, an epilogue
// or a leaf that made no frame, and follows garbage in code that keeps no frame pointer at all.
// So we follow each function from its entry, and track where its frame is.
#pragma once

#include <cstdint>
#include <vector>

#include "libop/cfi/code_block.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Going by some functions that are called from all over the block.
bool mostly_keeps_frame_pointers(const CodeBlock& code, const Architecture& cpu);

// Each gives sorted rows for the whole block, the first at its start.

// `entries` are known starts of functions. More are found from calls and prologues, and in what is
// left by trial. Each instruction takes one from `budget`, which bounds the work for a huge image.
// With none left, it only finds out whether the block keeps frame pointers.
std::vector<RuleRow> scan_functions(const CodeBlock& code,
                                    const std::vector<std::uint64_t>& entries,
                                    const Architecture& cpu, std::size_t& budget);
// A PLT, which only GNU ld on x86 describes. `lazy` if it starts with the call to the loader.
std::vector<RuleRow> scan_stubs(const CodeBlock& code, bool lazy, const Architecture& cpu);

}  // namespace oprof
