// A short cut for nearly all frames: ordinary ones of 64-bit code that lie within the copy.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "daemon/unwind/sampled_registers.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Such a frame's Rule, in an eighth of the room.
struct PlainCall {
  static constexpr std::uint8_t kRoot = 0xff;

  std::int32_t cfa_offset = 0;
  std::uint8_t cfa_register = 0;
  // How many words below the CFA each is saved; 0 if it is not.
  std::uint8_t return_address = 0;
  std::uint8_t frame_pointer = 0;
  std::uint8_t base_pointer = 0;

  // Not valid() for any other kind of rule.
  static PlainCall of(const Rule& rule) {
    if (rule.kind == Rule::Kind::kOutermost) return {.cfa_register = kRoot};
    bool plain = rule.kind == Rule::Kind::kCall && rule.expression_size == 0 &&
                 rule.cfa_register < kRegisterCount &&
                 rule.stack_pointer.where == SavedRegister::Where::kUnchanged;
    const auto words_below = [&](const SavedRegister& saved) -> std::uint8_t {
      if (saved.where == SavedRegister::Where::kUnchanged) return 0;
      plain = plain && saved.where == SavedRegister::Where::kAtCfa && saved.offset % 8 == 0 &&
              saved.offset < 0 && saved.offset >= -255 * 8;
      return static_cast<std::uint8_t>(saved.offset / -8);
    };
    const PlainCall call{rule.cfa_offset, rule.cfa_register, words_below(rule.return_address),
                         words_below(rule.frame_pointer), words_below(rule.base_pointer)};
    return plain ? call : PlainCall{};
  }
  [[nodiscard]] bool valid() const { return return_address != 0; }
  [[nodiscard]] bool is_root() const { return cfa_register == kRoot; }

  // The CFA's offset in the copy; 0 if the frame does not lie there, above the one before.
  [[nodiscard]] std::uint64_t place_in(const StackCopy& stack, const FrameState& state) const {
    const std::uint64_t cfa = state.registers.get_or_zero(cfa_register) + cfa_offset;
    const std::uint64_t offset = cfa - stack.address;
    const std::uint64_t deepest = std::max(return_address, std::max(frame_pointer, base_pointer));
    const bool fits = offset <= stack.bytes.size() && offset >= 8 * deepest &&
                      cfa > state.registers.get_or_zero(state.cpu->stack_pointer);
    return valid() && fits && stack.word_size == 8 ? offset : 0;
  }
  [[nodiscard]] const std::byte* return_slot(const StackCopy& stack, std::uint64_t place) const {
    return stack.bytes.data() + place - std::size_t{8} * return_address;
  }

  // Moves `state` to its caller's. If false, nothing has changed.
  bool step(const StackCopy& stack, std::uint64_t place, FrameState& state) const {
    std::uint64_t pc = 0;
    std::memcpy(&pc, return_slot(stack, place), sizeof pc);
    if (pc == 0) return false;
    const Architecture& cpu = *state.cpu;
    const std::byte* cfa = stack.bytes.data() + place;
    state.registers.forget_all_but(cpu.frame_pointer, cpu.base_pointer);
    state.registers.set(cpu.stack_pointer, stack.address + place);
    state.registers.set_place(cpu.frame_pointer, cfa - std::size_t{8} * frame_pointer,
                              frame_pointer != 0);
    state.registers.set_place(cpu.base_pointer, cfa - std::size_t{8} * base_pointer,
                              base_pointer != 0);
    state.pc = pc;
    state.interrupted = false;
    return true;
  }
};

}  // namespace oprof
