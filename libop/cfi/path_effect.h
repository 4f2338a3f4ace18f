#pragma once

#include <cstdint>
#include <optional>

#include "libop/cfi/instruction.h"
#include "libop/cfi/rule.h"

namespace oprof {

// What a run of instructions does to the registers that frames are found by, in terms of their
// values at its start. FrameShape does the like from a function's entry, where more is known.
class PathEffect {
 public:
  // `at_call` is whether it starts where a call returns to.
  PathEffect(const Architecture& cpu, bool at_call);

  void pass(const ScannedInstruction& step);
  // The rule at its start, if a return comes next and that can be believed.
  [[nodiscard]] std::optional<Rule> rule_by_return() const;

  [[nodiscard]] bool keeps_stack_pointer() const { return sp_ == Relative{cpu_->stack_pointer}; }
  [[nodiscard]] bool keeps_frame_pointer() const {
    return fp_.now.value == Relative{cpu_->frame_pointer};
  }
  // The frame pointer has been neither changed nor saved, nor has it given the stack pointer.
  [[nodiscard]] bool ignores_frame_pointer() const {
    return keeps_frame_pointer() && !fp_.was_saved && sp_ && sp_->reg == cpu_->stack_pointer;
  }

 private:
  // What a register held at the start, plus an offset.
  struct Relative {
    std::uint8_t reg = 0;
    std::int64_t offset = 0;

    bool operator==(const Relative&) const = default;
  };
  using Value = std::optional<Relative>;
  // A known value, or what a slot held at the start, or neither.
  struct Content {
    Value value;
    Value loaded_from;
  };
  struct Preserved {
    Content now;
    Value saved_at;  // Until that is popped.
    Content saved;
    bool was_saved = false;

    void save(Value slot);
    void restore(Value slot);
    void forget_below(Value sp);
  };

  static Value plus(Value value, std::int64_t amount);
  static Value changed(const ScannedInstruction::Change& change, Value itself, Value other);
  static SavedRegister place_of(const Content& content, std::uint8_t reg, Relative cfa);

  const Architecture* cpu_;
  Value sp_;
  Preserved fp_;
  Preserved link_;
  // On x86 the return address lies above all that is pushed, and above the stack pointer at each
  // call. That also tells when a call that never returns has led into the next function.
  std::int64_t highest_used_;
};

}  // namespace oprof
