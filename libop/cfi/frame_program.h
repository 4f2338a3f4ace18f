#pragma once

#include <vector>

#include "libop/cfi/call_frames.h"

namespace oprof {

// Runs the DW_CFA_ instructions of one function, and appends its rows in order. From an
// instruction that is damaged or unknown onwards, the rule is kUnusable.
void run_frame_program(const Cie& cie, Bytes program, AddressRange code, const Architecture& cpu,
                       std::vector<RuleRow>& rows);

}  // namespace oprof
