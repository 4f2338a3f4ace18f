#pragma once

#include <cstdint>
#include <optional>

#include "libop/cfi/machine_state.h"
#include "libop/cfi/rule.h"

namespace oprof {

inline constexpr std::uint8_t kFirstRegisterOperation = 0x70;  // DW_OP_breg0

struct Evaluation {
  std::optional<std::uint64_t> value;
  bool outside_copy = false;  // Why there is none.
};

// The straight-line DWARF expressions that give a CFA: in PLT stubs, realigned frames, signal
// frames and hand-written cryptography.
Evaluation evaluate_expression(Bytes expression, const Registers& registers,
                               const StackCopy& stack);

// Gives the rule the expression for `amount` more than the word at `reg` + `offset`.
void set_cfa_from_memory(Rule& rule, unsigned reg, std::int32_t offset, std::int32_t amount);

}  // namespace oprof
