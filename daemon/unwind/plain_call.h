// A short cut for nearly all frames: ordinary ones of 64-bit code that lie within the copy.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>

#include "daemon/unwind/sampled_registers.h"
#include "libop/base/prefetch.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Such a frame's Rule, in an eighth of the room.
struct alignas(8) PlainCall {
  enum Base : std::uint8_t { kStackPointer, kFramePointer, kBasePointer };

  std::uint16_t cfa_offset = 0;
  Base cfa_base = kStackPointer;
  // How many words below the CFA each is saved; 0 if it is not.
  std::uint8_t return_address = 0;
  std::uint8_t frame_pointer = 0;
  std::uint8_t base_pointer = 0;
  std::uint8_t deepest = 0;  // 0 for any other kind of rule.
  bool is_root = false;

  static PlainCall of(const Rule& rule, const Architecture& cpu) {
    if (rule.kind == Rule::Kind::kOutermost) return {.is_root = true};
    const Base base = rule.cfa_register == cpu.stack_pointer   ? kStackPointer
                      : rule.cfa_register == cpu.frame_pointer ? kFramePointer
                                                               : kBasePointer;
    bool plain = rule.kind == Rule::Kind::kCall && rule.expression_size == 0 &&
                 (base != kBasePointer || rule.cfa_register == cpu.base_pointer) &&
                 rule.cfa_offset >= 0 &&
                 rule.cfa_offset <= std::numeric_limits<std::uint16_t>::max() &&
                 rule.stack_pointer.where == SavedRegister::Where::kUnchanged && cpu.word_size == 8;
    const auto words_below = [&](const SavedRegister& saved) -> std::uint8_t {
      if (saved.where == SavedRegister::Where::kUnchanged) return 0;
      plain = plain && saved.where == SavedRegister::Where::kAtCfa && saved.offset % 8 == 0 &&
              saved.offset < 0 && saved.offset >= -255 * 8;
      return static_cast<std::uint8_t>(saved.offset / -8);
    };
    const std::uint8_t returns = words_below(rule.return_address);
    const std::uint8_t frame = words_below(rule.frame_pointer);
    const std::uint8_t other = words_below(rule.base_pointer);
    if (!plain || returns == 0) return {};
    return {static_cast<std::uint16_t>(rule.cfa_offset), base, returns, frame, other,
            std::max(returns, std::max(frame, other))};
  }
};

// The little of a FrameState that a run of such frames changes.
class PlainRun {
 public:
  PlainRun() = default;
  PlainRun(const PlainRun&) = delete;  // It points into itself.
  PlainRun& operator=(const PlainRun&) = delete;

  void start(const StackCopy& stack, const FrameState& state) {
    const std::array<std::uint8_t, kBases> registers = bases_of(*state.cpu);
    for (std::size_t base = 0; base < kBases; ++base) {
      values_[base] = state.registers.get(registers[base]).value_or(0);
      places_[base] = place_of_value(base);
    }
    const StackCopy* copy = stack.next != nullptr ? stack.holder_of(stack_pointer()) : &stack;
    bytes_ = copy != nullptr && stack.word_size == 8 ? copy->bytes : Bytes{};
    address_ = copy != nullptr ? copy->address : 0;
    pc_ = 0;
    expect_nothing();
  }

  // Starts to load what step() will read.
  [[gnu::always_inline]] void expect(PlainCall call) {
    call_ = call;
    const std::uint64_t cfa = word_at(places_[call.cfa_base]) + call.cfa_offset;
    const std::uint64_t offset = cfa - address_;
    if (call.deepest == 0 || offset > bytes_.size() || offset < std::uint64_t{8} * call.deepest ||
        cfa <= values_[PlainCall::kStackPointer]) {
      cfa_ = nullptr;
      return;
    }
    cfa_ = bytes_.data() + offset;
    prefetch(saved_at(call.return_address));
  }
  void expect_nothing() {
    call_ = {};
    cfa_ = nullptr;
  }
  [[nodiscard]] bool is_at_root() const { return call_.is_root; }

  // Goes up by the expected call, and gives the return address. If 0, nothing has changed.
  [[gnu::always_inline]] std::uint64_t step() {
    const std::uint64_t pc = cfa_ != nullptr ? word_at(saved_at(call_.return_address)) : 0;
    if (pc == 0) return 0;
    values_[PlainCall::kStackPointer] = address_ + (cfa_ - bytes_.data());
    // No CPU could predict which are saved, so one that is not goes to a spare place.
    places_[call_.frame_pointer != 0 ? PlainCall::kFramePointer : kSpare] =
        saved_at(call_.frame_pointer);
    places_[call_.base_pointer != 0 ? PlainCall::kBasePointer : kSpare] =
        saved_at(call_.base_pointer);
    return pc_ = pc;
  }
  [[nodiscard]] std::uint64_t stack_pointer() const { return values_[PlainCall::kStackPointer]; }
  [[nodiscard]] bool has_moved() const { return pc_ != 0; }

  // Brings the state that it started from up to date.
  void update(FrameState& state) const {
    if (!has_moved()) return;
    const std::array<std::uint8_t, kBases> registers = bases_of(*state.cpu);
    state.registers.keep_only(state.cpu->scratch_registers | 1U << state.cpu->frame_pointer |
                              1U << state.cpu->base_pointer);
    for (std::size_t base = 0; base < kBases; ++base) {
      if (base == PlainCall::kStackPointer || places_[base] != place_of_value(base)) {
        state.registers.set(registers[base], word_at(places_[base]));
      }
    }
    state.pc = pc_;
    state.interrupted = false;
    state.guessed = false;
  }

 private:
  static constexpr std::size_t kBases = 3;
  static constexpr auto kSpare = static_cast<PlainCall::Base>(kBases);

  static std::array<std::uint8_t, kBases> bases_of(const Architecture& cpu) {
    return {cpu.stack_pointer, cpu.frame_pointer, cpu.base_pointer};
  }
  static std::uint64_t word_at(const std::byte* place) {
    std::uint64_t word = 0;
    std::memcpy(&word, place, sizeof word);
    return word;
  }
  [[nodiscard]] const std::byte* place_of_value(std::size_t base) const {
    return reinterpret_cast<const std::byte*>(&values_[base]);
  }
  [[nodiscard]] const std::byte* saved_at(std::size_t words) const { return cfa_ - 8 * words; }

  Bytes bytes_;
  std::uint64_t address_ = 0;
  PlainCall call_;
  const std::byte* cfa_ = nullptr;  // Of the expected call, in the copy.
  std::uint64_t pc_ = 0;
  // Where each register's value is. Most are never asked for, and reading one may miss every cache.
  std::array<const std::byte*, kBases + 1> places_;
  std::array<std::uint64_t, kBases> values_;
};

}  // namespace oprof
