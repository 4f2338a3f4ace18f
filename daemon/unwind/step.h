// One step up a stack. These know nothing of images, so the caller checks where a step leads.
#pragma once

#include <optional>

#include "daemon/unwind/sampled_registers.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Each moves `state` to its caller's, or leaves it and says why the stack ends here.
std::optional<StackEnd> step_by_rule(const Rule& rule, const StackCopy& stack, FrameState& state);
std::optional<StackEnd> step_by_frame_pointer(const StackCopy& stack, FrameState& state);

// A short cut for nearly all frames: ordinary ones of 64-bit code that lie within the copy. If
// false, nothing has changed, and one of the above will tell.
[[gnu::always_inline]] inline bool step_over_plain_call(const Rule& rule, const StackCopy& stack,
                                                        FrameState& state) {
  using Where = SavedRegister::Where;
  if (rule.kind != Rule::Kind::kCall || rule.expression_size != 0 || stack.word_size != 8 ||
      rule.return_address.where != Where::kAtCfa || rule.stack_pointer.where != Where::kUnchanged) {
    return false;
  }
  const Architecture& cpu = *state.cpu;
  Registers& registers = state.registers;
  const std::optional<std::uint64_t> base = registers.get(rule.cfa_register);
  const std::uint64_t cfa = base.value_or(0) + rule.cfa_offset;
  const std::uint64_t pc = stack.word_at(cfa + rule.return_address.offset).value_or(0);
  if (!base || pc == 0 || cfa <= registers.get(cpu.stack_pointer).value_or(0)) return false;

  const auto place_of = [&](const SavedRegister& saved) {
    return saved.where == Where::kAtCfa ? stack.place_of(cfa + saved.offset) : nullptr;
  };
  const std::byte* fp = place_of(rule.frame_pointer);
  const std::byte* bp = place_of(rule.base_pointer);
  if ((fp == nullptr && rule.frame_pointer.where != Where::kUnchanged) ||
      (bp == nullptr && rule.base_pointer.where != Where::kUnchanged)) {
    return false;
  }
  registers.forget_all_but(cpu.frame_pointer, cpu.base_pointer);
  registers.set(cpu.stack_pointer, cfa);
  if (fp != nullptr) registers.set_place(cpu.frame_pointer, fp);
  if (bp != nullptr) registers.set_place(cpu.base_pointer, bp);
  state.pc = pc;
  state.interrupted = false;
  return true;
}

}  // namespace oprof
