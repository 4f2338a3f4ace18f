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
  void forget_all_but(unsigned first, unsigned second) { known_ &= 1U << first | 1U << second; }

 private:
  std::uint32_t known_ = 0;
  std::array<std::uint64_t, kRegisterCount> values_;
};

// The bytes from the sampled stack pointer upwards.
struct StackCopy {
  Bytes bytes;
  std::uint64_t address = 0;
  std::uint8_t word_size = 8;

  [[nodiscard]] std::optional<std::uint64_t> word_at(std::uint64_t at) const {
    const std::uint64_t offset = at - address;
    if (offset > bytes.size() || bytes.size() - offset < word_size) return std::nullopt;
    return ByteReader(bytes.subspan(offset, word_size)).word(word_size);
  }
};

}  // namespace oprof
