#include "libop/cfi/path_effect.h"

#include <algorithm>

namespace oprof {
namespace {

constexpr std::int64_t kLargestPathFrame = 1 << 20;

}  // namespace

PathEffect::PathEffect(const Architecture& cpu, bool at_call)
    : cpu_(&cpu),
      sp_(Relative{cpu.stack_pointer}),
      fp_{{Relative{cpu.frame_pointer}}},
      link_{{at_call ? Value() : Relative{cpu.return_address}}},
      highest_used_(at_call ? 0 : -1) {}

PathEffect::Value PathEffect::plus(Value value, std::int64_t amount) {
  if (value) value->offset += amount;
  return value;
}

PathEffect::Value PathEffect::changed(const ScannedInstruction::Change& change, Value itself,
                                      Value other) {
  if (change.write == ScannedInstruction::Write::kUnknown) return std::nullopt;
  return plus(change.write == ScannedInstruction::Write::kFromOther ? other : itself,
              change.amount);
}

void PathEffect::Preserved::save(Value slot) {
  if (saved_at) return;
  saved_at = slot;
  saved = now;
  was_saved = true;
}

void PathEffect::Preserved::restore(Value slot) {
  now = slot && slot == saved_at ? saved : Content{.loaded_from = slot};
}

void PathEffect::Preserved::forget_below(Value sp) {
  if (saved_at && sp && saved_at->reg == sp->reg && saved_at->offset < sp->offset) saved_at.reset();
}

void PathEffect::pass(const ScannedInstruction& step) {
  const Value sp = sp_;
  const Value fp = fp_.now.value;
  const bool calls = step.flow == ScannedInstruction::Flow::kCall;
  const bool is_leave = step.stack_pointer.write == ScannedInstruction::Write::kFromOther;
  sp_ = changed(step.stack_pointer, sp, fp);
  if (step.saves_frame_pointer) fp_.save(plus(sp, *step.saves_frame_pointer));
  if (step.saves_link_register) link_.save(plus(sp, *step.saves_link_register));
  if (step.frame_pointer.write != ScannedInstruction::Write::kNone) {
    fp_.now = {changed(step.frame_pointer, fp, sp)};
  }
  if (calls) link_.now = {};
  if (step.restores_frame_pointer) fp_.restore(is_leave ? fp : plus(sp, step.frame_pointer_slot));
  if (step.restores_link_register) link_.restore(plus(sp, step.link_register_slot));
  fp_.forget_below(sp_);
  link_.forget_below(sp_);
  const bool pushes = calls || step.stack_pointer.amount == -cpu_->word_size;
  if (pushes && sp_ && sp_->reg == cpu_->stack_pointer) {
    highest_used_ = std::max(highest_used_, sp_->offset);
  }
}

SavedRegister PathEffect::place_of(const Content& content, std::uint8_t reg, Relative cfa) {
  if (content.value == Relative{reg}) return {SavedRegister::Where::kUnchanged};
  const Value& slot = content.loaded_from;
  const std::int64_t below = slot && slot->reg == cfa.reg ? cfa.offset - slot->offset : 0;
  if (below <= 0 || below > 2 * kLargestPathFrame) return {SavedRegister::Where::kLost};
  return {SavedRegister::Where::kAtCfa, 0, static_cast<std::int32_t>(-below)};
}

std::optional<Rule> PathEffect::rule_by_return() const {
  if (!sp_ || sp_->offset < 0 || sp_->offset > kLargestPathFrame) return std::nullopt;
  Relative cfa = *sp_;
  SavedRegister return_address{SavedRegister::Where::kAtCfa, 0, -cpu_->word_size};
  if (cpu_->has_link_register) {
    return_address = place_of(link_.now, cpu_->return_address, cfa);
    if (return_address.where == SavedRegister::Where::kLost) return std::nullopt;
    if (return_address.where == SavedRegister::Where::kUnchanged) {
      return_address = {SavedRegister::Where::kInRegister, cpu_->return_address};
    }
  } else {
    if (cfa.offset <= (cfa.reg == cpu_->stack_pointer ? highest_used_ : 0)) return std::nullopt;
    cfa.offset += cpu_->word_size;
  }
  return Rule{.kind = Rule::Kind::kInferred,
              .cfa_register = cfa.reg,
              .cfa_offset = static_cast<std::int32_t>(cfa.offset),
              .return_address = return_address,
              .frame_pointer = place_of(fp_.now, cpu_->frame_pointer, cfa),
              .base_pointer = {SavedRegister::Where::kLost}};
}

}  // namespace oprof
