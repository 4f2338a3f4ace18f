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
    kInferred,       // As kCall, but read from the instructions.
    kOutermost,      // The root of a thread.
    kFiberRoot,      // A root that is returned to but made no call.
    kInterrupted,    // As kCall, but the caller stopped at any instruction.
    kSignalContext,  // The kernel's signal frame, which holds every register.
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
