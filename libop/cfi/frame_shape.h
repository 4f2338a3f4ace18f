#pragma once

#include <cstdint>
#include <optional>

#include "libop/cfi/instruction.h"
#include "libop/cfi/rule.h"

namespace oprof {

// A place on the stack: so far below the CFA, or below where the stack pointer was aligned to.
struct StackPlace {
  std::int32_t distance = 0;
  bool realigned = false;

  bool operator==(const StackPlace&) const = default;
};

// A register or a slot that points so far below the CFA.
template <typename Holder>
struct StackReference {
  Holder holder{};
  std::int32_t distance = 0;

  bool operator==(const StackReference&) const = default;
};

// Where a function's frame is, before one of its instructions.
//
// Vector code aligns its stack pointer, which is then at no known distance from the CFA. It first
// copies the old one to a register, and often stores that in the new frame:
//
//   mov %rsp, %rax;  and $-32, %rsp;  mov %rax, (%rsp);  ...  mov (%rsp), %rsp;  ret
class FrameShape {
 public:
  // `pushed` is what a PLT stub has put on the stack before it jumps here.
  explicit FrameShape(const Architecture& cpu, int pushed = 0);

  [[nodiscard]] FrameShape after(const ScannedInstruction& step) const;
  // What holds on both of two paths that meet. Nothing if they contradict each other.
  [[nodiscard]] std::optional<FrameShape> joined_with(const FrameShape& other) const;
  // For a thread that is at `step`, or in a call that it makes.
  [[nodiscard]] Rule rule(const ScannedInstruction& step) const;

  // How many bytes it has put on the stack since its entry.
  [[nodiscard]] std::optional<std::int32_t> depth() const;
  // On x86, the stack is aligned as the ABI wants it at a call.
  [[nodiscard]] bool is_aligned() const;
  // The frame pointer points at the caller's, which is the convention.
  [[nodiscard]] bool is_chained() const {
    return frame_pointer_ && !frame_pointer_->realigned && saved_frame_pointer_ == frame_pointer_;
  }

  // Whether `step` takes the frame pointer for that of a frame which this code did not make.
  [[nodiscard]] bool borrows_frame(const ScannedInstruction& step) const;

  bool operator==(const FrameShape&) const = default;

 private:
  using Place = StackPlace;
  using MaybePlace = std::optional<Place>;

  static MaybePlace moved(MaybePlace place, std::int64_t amount);
  [[nodiscard]] MaybePlace value_of(unsigned reg) const;
  [[nodiscard]] MaybePlace transferred_to(unsigned reg, const ScannedInstruction& step) const;
  [[nodiscard]] MaybePlace changed(unsigned reg, const ScannedInstruction& step) const;
  [[nodiscard]] SavedRegister address_of(Place slot) const;
  void realign();
  void track_copies(const FrameShape& before, const ScannedInstruction& step);
  void track_saved_registers(const FrameShape& before, const ScannedInstruction& step);

  const Architecture* cpu_;
  MaybePlace stack_pointer_;
  MaybePlace frame_pointer_;
  MaybePlace saved_frame_pointer_;  // The caller's.
  bool frame_pointer_lost_ = false;
  SavedRegister return_address_;
  std::optional<StackReference<std::uint8_t>> copy_;
  std::optional<StackReference<Place>> stored_copy_;
};

}  // namespace oprof
