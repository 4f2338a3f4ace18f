// Just enough of an instruction to follow the stack pointer through code with no unwind entry.
#pragma once

#include <cstdint>
#include <optional>

#include "libop/base/byte_reader.h"
#include "libop/cfi/architecture.h"

namespace oprof {

struct ScannedInstruction {
  enum class Flow : std::uint8_t { kNext, kCall, kBranch, kJump, kReturn, kTrap };
  // What becomes of the stack pointer or the frame pointer.
  enum class Write : std::uint8_t {
    kNone,
    kFromItself,  // Itself plus `amount`.
    kFromOther,   // The other of the two plus `amount`.
    kUnknown,
  };
  struct Change {
    Write write = Write::kNone;
    std::int64_t amount = 0;
  };

  // A whole register's value goes from one place to another. Registers are by DWARF number.
  struct Transfer {
    enum class Kind : std::uint8_t {
      kNone,
      kCopy,   // reg = base + offset
      kLoad,   // reg = [base + offset]
      kStore,  // [base + offset] = reg
    };
    Kind kind = Kind::kNone;
    std::uint8_t reg = 0;
    std::uint8_t base = 0;
    std::int64_t offset = 0;

    [[nodiscard]] bool is_based_on(std::uint8_t other) const {
      return kind != Kind::kNone && base == other;
    }
  };

  std::uint8_t length = 0;
  Flow flow = Flow::kNext;
  std::optional<std::int64_t> target;  // From the instruction's own start; none if indirect.
  Change stack_pointer;
  Change frame_pointer;
  // Where it stores that register, from the stack pointer as it was before.
  std::optional<std::int64_t> saves_frame_pointer;
  std::optional<std::int64_t> saves_link_register;
  bool restores_frame_pointer = false;
  bool restores_link_register = false;
  // Where from, likewise. LEAVE takes it from where the frame pointer points.
  std::int32_t frame_pointer_slot = 0;
  std::int32_t link_register_slot = 0;
  bool is_padding = false;  // What assemblers and linkers align code with.
  bool is_system_call = false;
  std::optional<std::int64_t> call_number;  // It sets the register that chooses a system call.
  // These three are known only on x86.
  bool jumps_by_pointer = false;  // One in memory, and not in a table as a switch's is.
  Transfer transfer;
  std::uint32_t written = 0;  // A bit for each register that it may change.

  [[nodiscard]] bool runs_on() const {
    return flow != Flow::kJump && flow != Flow::kReturn && flow != Flow::kTrap;
  }
};

// Nothing for bytes that are cut short or not understood.
std::optional<ScannedInstruction> decode_x86(Bytes code, bool is_64_bit);
std::optional<ScannedInstruction> decode_aarch64(Bytes code);

inline std::optional<ScannedInstruction> decode_instruction(Bytes code, const Architecture& cpu) {
  return cpu.has_link_register ? decode_aarch64(code) : decode_x86(code, cpu.word_size == 8);
}

// How many bytes of padding `code` starts with.
inline std::size_t padding_size(Bytes code, const Architecture& cpu) {
  std::size_t size = 0;
  while (size < code.size()) {
    // On x86 a zero starts an ADD, but no function.
    const bool zero = !cpu.has_link_register && code[size] == std::byte{0};
    const auto step = zero ? std::nullopt : decode_instruction(code.subspan(size), cpu);
    if (!zero && !(step && step->is_padding)) break;
    size += zero ? 1 : step->length;
  }
  return size;
}

}  // namespace oprof
