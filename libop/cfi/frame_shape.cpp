#include "libop/cfi/frame_shape.h"

#include <cstdlib>

#include "libop/cfi/expression.h"

namespace oprof {
namespace {

using Where = SavedRegister::Where;
using TransferKind = ScannedInstruction::Transfer::Kind;

SavedRegister link_register(const Architecture& cpu) {
  return {Where::kInRegister, cpu.return_address};
}

int return_address_bytes(const Architecture& cpu) {
  return cpu.has_link_register ? 0 : cpu.word_size;
}

template <typename Value>
void keep_if_same(std::optional<Value>& ours, const std::optional<Value>& theirs) {
  if (ours != theirs) ours.reset();
}

}  // namespace

FrameShape::FrameShape(const Architecture& cpu, int pushed)
    : cpu_(&cpu),
      stack_pointer_(Place{return_address_bytes(cpu) + pushed}),
      return_address_(cpu.has_link_register ? link_register(cpu)
                                            : SavedRegister{Where::kAtCfa, 0, -cpu.word_size}) {}

std::optional<std::int32_t> FrameShape::depth() const {
  if (!stack_pointer_ || stack_pointer_->realigned) return std::nullopt;
  return stack_pointer_->distance - return_address_bytes(*cpu_);
}

bool FrameShape::is_aligned() const {
  return !cpu_->has_link_register && depth() && stack_pointer_->distance % 16 == 0;
}

bool FrameShape::borrows_frame(const ScannedInstruction& step) const {
  if (frame_pointer_) return false;
  const bool is_callers = !saved_frame_pointer_ && !frame_pointer_lost_;
  return step.stack_pointer.write == ScannedInstruction::Write::kFromOther ||
         (is_callers && step.transfer.is_based_on(cpu_->frame_pointer));
}

FrameShape::MaybePlace FrameShape::moved(MaybePlace place, std::int64_t amount) {
  if (!place || std::abs(place->distance - amount) >= 1 << 30) return std::nullopt;
  return Place{static_cast<std::int32_t>(place->distance - amount), place->realigned};
}

FrameShape::MaybePlace FrameShape::value_of(unsigned reg) const {
  if (reg == cpu_->stack_pointer) return stack_pointer_;
  if (reg == cpu_->frame_pointer) return frame_pointer_;
  return copy_ && copy_->holder == reg ? MaybePlace(Place{copy_->distance}) : std::nullopt;
}

FrameShape::MaybePlace FrameShape::transferred_to(unsigned reg,
                                                  const ScannedInstruction& step) const {
  if (step.transfer.reg != reg) return std::nullopt;
  const MaybePlace source = moved(value_of(step.transfer.base), step.transfer.offset);
  if (step.transfer.kind == TransferKind::kCopy) return source;
  const bool reloads =
      step.transfer.kind == TransferKind::kLoad && stored_copy_ && source == stored_copy_->holder;
  return reloads ? MaybePlace(Place{stored_copy_->distance}) : std::nullopt;
}

// Of the stack pointer or the frame pointer.
FrameShape::MaybePlace FrameShape::changed(unsigned reg, const ScannedInstruction& step) const {
  using Write = ScannedInstruction::Write;
  const bool is_sp = reg == cpu_->stack_pointer;
  const auto [write, amount] = is_sp ? step.stack_pointer : step.frame_pointer;
  if (write == Write::kNone) return value_of(reg);
  if (write == Write::kUnknown) return transferred_to(reg, step);
  return moved((write == Write::kFromItself) == is_sp ? stack_pointer_ : frame_pointer_, amount);
}

FrameShape FrameShape::after(const ScannedInstruction& step) const {
  FrameShape next = *this;
  next.stack_pointer_ = changed(cpu_->stack_pointer, step);
  next.frame_pointer_ = changed(cpu_->frame_pointer, step);
  if (!next.stack_pointer_ && step.stack_pointer.write == ScannedInstruction::Write::kUnknown) {
    next.realign();
  }
  next.track_copies(*this, step);
  next.track_saved_registers(*this, step);
  return next;
}

// Places count from the new stack pointer, unless the frame pointer still needs the last such one.
void FrameShape::realign() {
  if (frame_pointer_ && frame_pointer_->realigned) return;
  stack_pointer_ = Place{0, true};
  stored_copy_.reset();
  if (saved_frame_pointer_ && saved_frame_pointer_->realigned) {
    saved_frame_pointer_.reset();
    frame_pointer_lost_ = true;
  }
}

void FrameShape::track_copies(const FrameShape& before, const ScannedInstruction& step) {
  const ScannedInstruction::Transfer& transfer = step.transfer;
  const bool calls = step.flow == ScannedInstruction::Flow::kCall;
  const std::uint32_t written = step.written | (calls ? cpu_->scratch_registers : 0);
  if (copy_ && (written >> copy_->holder & 1) != 0) copy_.reset();
  if (transfer.kind == TransferKind::kStore) {
    const MaybePlace slot = moved(before.value_of(transfer.base), transfer.offset);
    const MaybePlace value = before.value_of(transfer.reg);
    if (stored_copy_ && slot == stored_copy_->holder) stored_copy_.reset();
    if (!stored_copy_ && slot && slot->realigned && value && !value->realigned) {
      stored_copy_ = {*slot, value->distance};
    }
  } else if (transfer.reg != cpu_->stack_pointer && transfer.reg != cpu_->frame_pointer) {
    // Those further down point at local variables.
    const MaybePlace value = before.transferred_to(transfer.reg, step);
    if (value && !value->realigned && (!copy_ || value->distance <= copy_->distance)) {
      copy_ = {transfer.reg, value->distance};
    }
  }
  if (depth()) stored_copy_.reset();
}

void FrameShape::track_saved_registers(const FrameShape& before, const ScannedInstruction& step) {
  if (!saved_frame_pointer_ && !frame_pointer_lost_) {
    if (step.saves_frame_pointer) {
      saved_frame_pointer_ = moved(before.stack_pointer_, *step.saves_frame_pointer);
    }
    frame_pointer_lost_ =
        !saved_frame_pointer_ && step.frame_pointer.write != ScannedInstruction::Write::kNone;
  }
  if (step.restores_frame_pointer) frame_pointer_.reset();
  // Until its slot is popped, that still holds the value, whatever was loaded from elsewhere.
  if (saved_frame_pointer_ && stack_pointer_ &&
      (saved_frame_pointer_->realigned == stack_pointer_->realigned
           ? stack_pointer_->distance < saved_frame_pointer_->distance
           : saved_frame_pointer_->realigned)) {
    saved_frame_pointer_.reset();
  }
  if (step.restores_link_register) return_address_ = link_register(*cpu_);
  if (before.return_address_.where != Where::kInRegister) return;
  const MaybePlace slot = moved(before.stack_pointer_, step.saves_link_register.value_or(0));
  if (step.saves_link_register && slot && !slot->realigned) {
    return_address_ = address_of(*slot);
  } else if (step.flow == ScannedInstruction::Flow::kCall) {
    return_address_ = {Where::kLost};
  }
}

std::optional<FrameShape> FrameShape::joined_with(const FrameShape& other) const {
  FrameShape both = *this;
  keep_if_same(both.stack_pointer_, other.stack_pointer_);
  keep_if_same(both.frame_pointer_, other.frame_pointer_);
  keep_if_same(both.saved_frame_pointer_, other.saved_frame_pointer_);
  keep_if_same(both.copy_, other.copy_);
  keep_if_same(both.stored_copy_, other.stored_copy_);
  both.frame_pointer_lost_ = frame_pointer_lost_ || other.frame_pointer_lost_ ||
                             saved_frame_pointer_ != other.saved_frame_pointer_;
  if (return_address_ != other.return_address_) both.return_address_ = {Where::kLost};
  // Only a function that finds its frame in another way can let the stack pointer differ.
  const bool differs = depth() && other.depth() && depth() != other.depth();
  if (differs && !both.is_chained()) return std::nullopt;
  return both;
}

SavedRegister FrameShape::address_of(Place slot) const {
  if (!slot.realigned) return {Where::kAtCfa, 0, -slot.distance};
  for (const std::uint8_t reg : {cpu_->frame_pointer, cpu_->stack_pointer}) {
    const MaybePlace base = value_of(reg);
    if (base && base->realigned) return {Where::kAtRegister, reg, base->distance - slot.distance};
  }
  return {Where::kLost};
}

Rule FrameShape::rule(const ScannedInstruction& step) const {
  if (step.flow == ScannedInstruction::Flow::kReturn && !depth() && !cpu_->has_link_register) {
    return FrameShape(*cpu_).rule(step);
  }
  Rule rule{.kind = Rule::Kind::kInferred,
            .return_address = return_address_,
            .frame_pointer = {frame_pointer_lost_ ? Where::kLost : Where::kUnchanged},
            .base_pointer = {Where::kLost}};
  if (saved_frame_pointer_) rule.frame_pointer = address_of(*saved_frame_pointer_);
  const auto from_register = [&](std::uint8_t reg) {
    const MaybePlace value = value_of(reg);
    if (!value || value->realigned || value->distance < 0) return false;
    rule.cfa_register = reg;
    rule.cfa_offset = value->distance;
    return true;
  };
  if ((is_chained() && from_register(cpu_->frame_pointer)) || from_register(cpu_->stack_pointer) ||
      from_register(cpu_->frame_pointer)) {
    return rule;
  }
  if (const SavedRegister slot = stored_copy_ ? address_of(stored_copy_->holder) : SavedRegister{};
      slot.where == Where::kAtRegister) {
    set_cfa_from_memory(rule, slot.reg, slot.offset, stored_copy_->distance);
    return rule;
  }
  const bool may_be_gone = copy_ && step.flow == ScannedInstruction::Flow::kCall &&
                           (cpu_->scratch_registers >> copy_->holder & 1) != 0;
  if (copy_ && !may_be_gone && from_register(copy_->holder)) return rule;
  return {.kind = Rule::Kind::kUnusable};
}

}  // namespace oprof
