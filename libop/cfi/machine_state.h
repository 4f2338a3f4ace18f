// The registers and the stack bytes that rules are applied to.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>

#include "libop/base/byte_reader.h"
#include "libop/base/prefetch.h"
#include "libop/cfi/architecture.h"

namespace oprof {

// By DWARF number. Most are known only in a frame that was interrupted.
class Registers {
 public:
  [[nodiscard]] std::optional<std::uint64_t> get(unsigned reg) const {
    if (reg >= kRegisterCount || (known_ >> reg & 1) == 0) return std::nullopt;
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
  void set_place(unsigned reg, const std::byte* place) {
    slots_[reg].place = place;
    known_ |= 1U << reg;
    in_memory_ |= 1U << reg;
  }
  void forget_all() { known_ = 0; }
  void forget_all_but(unsigned first, unsigned second) { known_ &= 1U << first | 1U << second; }

 private:
  union Slot {
    std::uint64_t value;
    const std::byte* place;
  };

  std::uint32_t known_ = 0;
  std::uint32_t in_memory_ = 0;
  std::array<Slot, kRegisterCount> slots_;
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
  // Null unless a 64-bit word there is in the copy.
  [[nodiscard]] const std::byte* place_of(std::uint64_t at) const {
    const std::uint64_t offset = at - address;
    return offset < bytes.size() && bytes.size() - offset >= 8 ? &bytes[offset] : nullptr;
  }
  void prefetch(std::uint64_t at) const {
    if (at - address < bytes.size()) oprof::prefetch(&bytes[at - address]);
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
