#pragma once

#include <cstdint>
#include <optional>

#include "libop/cfi/instruction.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Machine code, and the address that it is linked for.
struct CodeBlock {
  std::uint64_t address = 0;
  Bytes bytes;

  [[nodiscard]] AddressRange range() const { return {address, address + bytes.size()}; }
  // Empty outside the block.
  [[nodiscard]] Bytes from(std::uint64_t at) const {
    return range().holds(at) ? bytes.subspan(at - address) : Bytes();
  }
  [[nodiscard]] std::optional<ScannedInstruction> decode(std::uint64_t at,
                                                         const Architecture& cpu) const {
    return decode_instruction(from(at), cpu);
  }
};

}  // namespace oprof
