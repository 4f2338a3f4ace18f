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
};

// Nothing for bytes that are cut short or not understood.
std::optional<ScannedInstruction> decode_x86(Bytes code, bool is_64_bit);
std::optional<ScannedInstruction> decode_aarch64(Bytes code);

inline std::optional<ScannedInstruction> decode_instruction(Bytes code, const Architecture& cpu) {
  return cpu.has_link_register ? decode_aarch64(code) : decode_x86(code, cpu.word_size == 8);
}

}  // namespace oprof
