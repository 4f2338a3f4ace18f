// How to get from one frame to its caller. A whole library has a few hundred distinct rules.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace oprof {

// Where the caller's value of a register is.
struct SavedRegister {
  enum class Where : std::uint16_t {
    kUnchanged,
    kLost,
    kAtCfa,       // In memory at CFA + offset.
    kAtRegister,  // In memory at `reg` + offset.
    kInRegister,
  };

  Where where = Where::kUnchanged;
  std::uint16_t reg = 0;
  std::int32_t offset = 0;

  bool operator==(const SavedRegister&) const = default;
};

// The CFA, or canonical frame address, is the caller's stack pointer.
struct Rule {
  enum class Kind : std::uint8_t {
    kUnknown,        // Nothing is known, so a frame pointer is worth a try.
    kUnusable,       // No rule, and no frame pointer either.
    kCall,           // An ordinary frame.
    kInferred,       // As kCall, but less sure: a return address of 0 is a mistake, not a root.
    kOutermost,      // The root of a thread.
    kFiberRoot,      // A root that is returned to but made no call.
    kInterrupted,    // As kCall, but the caller stopped at any instruction.
    kSignalContext,  // The kernel's signal frame, which holds every register.
    kAfterClone,     // As kCall in the parent. The new thread, whose result is 0, has no caller.
    kInjectedCall,   // As kCall, but a signal handler made it look as if it had been called.
    kOtherStack,     // As kCall, but the frame may lie on another stack.
    // Go's runtime, where it has switched stacks.
    kGoSystemStack,  // As kCall, from the stack pointer that the goroutine has saved.
    kGoMoreStack,    // The caller is where the goroutine has stopped.
    kGoCallback,     // On the goroutine's stack, and called by C code on the system stack.
    kGoScheduler,    // As kCall. The goroutine that the thread came from is no longer its own.
  };

  Kind kind = Kind::kUnknown;
  std::uint8_t cfa_register = 0;
  std::uint8_t expression_size = 0;  // If not 0, `expression` gives the CFA.
  std::array<std::byte, 25> expression{};
  std::int32_t cfa_offset = 0;
  SavedRegister return_address;
  SavedRegister frame_pointer;
  SavedRegister base_pointer;
  SavedRegister stack_pointer;  // In a signal frame. If unchanged, it is the CFA.

  bool operator==(const Rule&) const = default;
};
static_assert(sizeof(Rule) == 64, "rules are hashed and shared as bytes, so they have no padding");

// A rule holds from its address up to the next row's.
struct RuleRow {
  std::uint64_t address = 0;
  Rule rule;
};

struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool holds(std::uint64_t address) const {
    return start <= address && address < end;
  }
  bool operator==(const AddressRange&) const = default;
};

}  // namespace oprof
