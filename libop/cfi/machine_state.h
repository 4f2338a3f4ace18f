// The registers and the stack bytes that rules are applied to.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "libop/base/byte_reader.h"
#include "libop/cfi/architecture.h"

namespace oprof {

// By DWARF number. Most are known only in a frame that was interrupted.
class Registers {
 public:
  [[nodiscard]] std::optional<std::uint64_t> get(unsigned reg) const {
    const bool known = reg < kRegisterCount && (known_ >> reg & 1) != 0;
    return known ? std::optional(values_[reg]) : std::nullopt;
  }
  void set(unsigned reg, std::optional<std::uint64_t> value) {
    if (!value) return;
    values_[reg] = *value;
    known_ |= 1U << reg;
  }
  void forget_all() { known_ = 0; }
  void keep_only(std::uint32_t mask) { known_ &= mask; }

 private:
  std::uint32_t known_ = 0;
  std::array<std::uint64_t, kRegisterCount> values_;
};

// The bytes from a stack pointer upwards.
struct StackCopy {
  Bytes bytes;
  std::uint64_t address = 0;
  std::uint8_t word_size = 8;
  const StackCopy* next = nullptr;  // Of another stack of the same thread.

  // The first copy from this one on that has a word there, or null.
  [[nodiscard]] const StackCopy* holder_of(std::uint64_t at) const {
    const StackCopy* copy = this;
    while (copy != nullptr && !copy->holds(at)) copy = copy->next;
    return copy;
  }
  [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t at) const {
    const StackCopy* copy = holder_of(at);
    if (copy == nullptr) return std::nullopt;
    return ByteReader(copy->bytes.subspan(at - copy->address, word_size)).word(word_size);
  }

 private:
  [[nodiscard]] bool holds(std::uint64_t at) const {
    return at - address <= bytes.size() && bytes.size() - (at - address) >= word_size;
  }
};

}  // namespace oprof
