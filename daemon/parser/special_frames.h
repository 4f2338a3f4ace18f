// Stubs at which a stack starts or was interrupted. Their unwind entries are absent or misleading.
#pragma once

#include <vector>

#include "daemon/parser/binary_rules.h"

namespace oprof {

struct SpecialFrame {
  AddressRange code;
  Rule::Kind kind = Rule::Kind::kOutermost;
};

// Sorted by start.
std::vector<SpecialFrame> find_special_frames(const ElfFile& binary, const BinaryFrames& frames,
                                              const SymbolTable& symbols, const Architecture& cpu);

}  // namespace oprof
