// The registers and the stack bytes that rules are applied to.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>

#include "libop/base/byte_reader.h"
#include "libop/cfi/architecture.h"

namespace oprof {

// By DWARF number. Most are known only in a frame that was interrupted.
class Registers {
 public:
  [[nodiscard]] std::optional<std::uint64_t> get(unsigned reg) const {
    return has(reg) ? std::optional(get_or_zero(reg)) : std::nullopt;
  }
  [[nodiscard]] std::uint64_t get_or_zero(unsigned reg) const {
    if (!has(reg)) return 0;
    if ((in_memory_ >> reg & 1) == 0) return slots_[reg].value;
    std::uint64_t value = 0;
    std::memcpy(&value, slots_[reg].place, sizeof value);
    return value;
  }
  void set(unsigned reg, std::optional<std::uint64_t> value) {
    if (!value) return;
    slots_[reg].value = *value;
    known_ |= 1U << reg;
    in_memory_ &= ~(1U << reg);
  }
  // It is the 64-bit word there. Most are never asked for, and reading one may miss every cache.
  // The condition is one that no CPU could predict, so it is applied without a branch.
  void set_place(unsigned reg, const std::byte* place, bool only_if = true) {
    slots_[kRegisterCount - std::uint32_t{only_if} * (kRegisterCount - reg)].place = place;
    known_ |= std::uint32_t{only_if} << reg;
    in_memory_ |= std::uint32_t{only_if} << reg;
  }
  void forget_all() { known_ = 0; }
  void forget_all_but(unsigned first, unsigned second) { known_ &= 1U << first | 1U << second; }

 private:
  union Slot {
    std::uint64_t value;
    const std::byte* place;
  };

  [[nodiscard]] bool has(unsigned reg) const {
    return reg < kRegisterCount && (known_ >> reg & 1) != 0;
  }

  std::uint32_t known_ = 0;
  std::uint32_t in_memory_ = 0;
  std::array<Slot, kRegisterCount + 1> slots_;
};

// The bytes from the sampled stack pointer upwards.
struct StackCopy {
  Bytes bytes;
  std::uint64_t address = 0;
  std::uint8_t word_size = 8;

  [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t at) const {
    const std::uint64_t offset = at - address;
    if (offset > bytes.size() || bytes.size() - offset < word_size) return std::nullopt;
    if (word_size == 4) return load<std::uint32_t>(offset);
    return load<std::uint64_t>(offset);
  }

 private:
  template <typename Word>
  [[nodiscard]] Word load(std::uint64_t offset) const {
    Word word = 0;
    std::memcpy(&word, bytes.data() + offset, sizeof word);
    return word;
  }
};

}  // namespace oprof
