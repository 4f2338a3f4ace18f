#pragma once

#include <cstdint>

namespace oprof {

// What unwinding needs to know of a CPU. Registers go by their DWARF numbers.
struct Architecture {
  std::uint16_t machine = 0;  // ELF's e_machine.
  std::uint8_t word_size = 0;
  std::uint8_t stack_pointer = 0;
  std::uint8_t frame_pointer = 0;
  // The one other saved register that frames are found by: the loader's lazy binding uses it.
  std::uint8_t base_pointer = 0;
  std::uint8_t return_address = 0;  // The link register, or on x86 the instruction pointer.
  bool has_link_register = false;
  std::uint32_t scratch_registers = 0;  // A bit for each that a call may change.
};

inline constexpr Architecture kX86_64{62, 8, 7, 6, 3, 16, false, 0xf37};
inline constexpr Architecture kI386{3, 4, 4, 5, 3, 8, false, 0x7};
inline constexpr Architecture kAarch64{183, 8, 31, 29, 19, 30, true, 0x7ffff};
inline constexpr unsigned kRegisterCount = 32;
inline constexpr unsigned kResultRegister = 0;  // Of a system call, on each of them.

// Null for a CPU whose stacks we cannot unwind.
constexpr const Architecture* architecture_of(std::uint16_t machine) {
  if (machine == kX86_64.machine) return &kX86_64;
  if (machine == kI386.machine) return &kI386;
  return machine == kAarch64.machine ? &kAarch64 : nullptr;
}

}  // namespace oprof
