#include "daemon/unwind/step.h"

#include <algorithm>
#include <array>
#include <utility>

#include "libop/cfi/expression.h"

namespace oprof {
namespace {

using Word = std::optional<std::uint64_t>;
using Where = SavedRegister::Where;

std::uint64_t offset_by(std::uint64_t address, std::int32_t offset) {
  return address + static_cast<std::uint64_t>(std::int64_t{offset});
}

Word recover(const SavedRegister& saved, unsigned reg, std::uint64_t cfa, const StackCopy& stack,
             const FrameState& state) {
  switch (saved.where) {
    case Where::kUnchanged:
      return state.registers.get(reg);
    case Where::kInRegister:
      return state.registers.get(saved.reg);
    case Where::kAtCfa: {
      const std::uint64_t slot = offset_by(cfa, saved.offset);
      // Rules often go on naming a slot after an epilogue has popped it into its register.
      if (slot < stack.address && state.interrupted && reg != state.cpu->return_address) {
        return state.registers.get(reg);
      }
      return stack.word_at(slot);
    }
    case Where::kAtRegister: {
      const Word base = state.registers.get(saved.reg);
      return base ? stack.word_at(offset_by(*base, saved.offset)) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

Evaluation frame_address(const Rule& rule, const StackCopy& stack, const FrameState& state) {
  if (rule.expression_size != 0) {
    const std::size_t size = std::min<std::size_t>(rule.expression_size, rule.expression.size());
    return evaluate_expression({rule.expression.data(), size}, state.registers, stack);
  }
  if (const Word base = state.registers.get(rule.cfa_register)) {
    return {offset_by(*base, rule.cfa_offset)};
  }
  // On aarch64 a frame pointer does not give the stack pointer. But it points at this frame's
  // record, and the rule says where in the frame that is.
  const Word record = state.registers.get(state.cpu->frame_pointer);
  if (record && rule.cfa_register == state.cpu->stack_pointer &&
      rule.frame_pointer.where == Where::kAtCfa) {
    return {*record - offset_by(0, rule.frame_pointer.offset)};
  }
  return {};
}

// The kernel's ucontext_t, which a handler returns into.
std::optional<StackEnd> step_over_signal(const StackCopy& stack, FrameState& state) {
  constexpr std::array<std::uint8_t, 17> kX86Order = {8, 9, 10, 11, 12, 13, 14, 15, 5,
                                                      4, 6, 3,  1,  0,  2,  7,  16};
  constexpr std::uint64_t kX86Registers = 40;
  constexpr std::uint64_t kArmRegisters = 128 + 176 + 8;  // After siginfo and the fault address.
  const bool arm = state.cpu->has_link_register;
  const Word sp = state.registers.get(state.cpu->stack_pointer);
  if (!sp || state.cpu->word_size != 8) return StackEnd::kNoRule;
  const std::uint64_t first = *sp + (arm ? kArmRegisters : kX86Registers);
  const std::size_t pc_index = arm ? 32 : 16;
  const Word pc = stack.word_at(first + 8 * pc_index);
  if (!pc) return StackEnd::kCopyEnded;
  state.registers.forget_all();
  for (std::size_t index = 0; index < (arm ? kRegisterCount : kX86Order.size()); ++index) {
    state.registers.set(arm ? index : kX86Order[index], stack.word_at(first + 8 * index));
  }
  state.pc = *pc;
  state.interrupted = true;
  return std::nullopt;
}

void enter_caller(FrameState& state, std::uint64_t pc, Word sp, Word fp, Word base) {
  const Architecture& cpu = *state.cpu;
  // A rule that needs one of these at a call says thereby that the callee leaves it alone.
  state.registers.keep_only(cpu.scratch_registers);
  state.registers.set(cpu.stack_pointer, sp);
  state.registers.set(cpu.frame_pointer, fp);
  state.registers.set(cpu.base_pointer, base);
  state.pc = pc;
  state.interrupted = false;
  state.guessed = false;
}

std::optional<StackEnd> step_to_caller(const Rule& rule, const StackCopy& stack,
                                       FrameState& state) {
  using Kind = Rule::Kind;
  const bool signal = rule.kind == Kind::kInterrupted;
  const Architecture& cpu = *state.cpu;
  const Evaluation cfa = frame_address(rule, stack, state);
  if (!cfa.value) return cfa.outside_copy ? StackEnd::kCopyEnded : StackEnd::kNoRule;
  // Stacks only go up, but for a change of stacks, and a function that has pushed nothing.
  const std::uint64_t sp = state.registers.get(cpu.stack_pointer).value_or(0);
  if (!signal && rule.kind != Kind::kOtherStack &&
      (*cfa.value < sp || (*cfa.value == sp && !state.interrupted))) {
    return StackEnd::kBadFrame;
  }
  const Word pc = recover(rule.return_address, cpu.return_address, *cfa.value, stack, state);
  if (!pc) {
    const Where where = rule.return_address.where;
    return where == Where::kAtCfa || where == Where::kAtRegister ? StackEnd::kCopyEnded
                                                                 : StackEnd::kNoRule;
  }
  // Coroutine libraries end a stack so. But a wrong rule is as likely to find 0 as anything else.
  if (*pc == 0 && rule.kind == Kind::kCall && !state.guessed &&
      *cfa.value % (2 * cpu.word_size) == 0) {
    return StackEnd::kWhole;
  }
  const Word callers_sp =
      rule.stack_pointer.where == Where::kUnchanged
          ? cfa.value
          : recover(rule.stack_pointer, cpu.stack_pointer, *cfa.value, stack, state);
  enter_caller(state, *pc, callers_sp,
               recover(rule.frame_pointer, cpu.frame_pointer, *cfa.value, stack, state),
               recover(rule.base_pointer, cpu.base_pointer, *cfa.value, stack, state));
  state.interrupted = signal || rule.kind == Kind::kInjectedCall;
  return std::nullopt;
}

std::optional<StackEnd> step_to_goroutine(const Rule& rule, const StackCopy& stack,
                                          FrameState& state) {
  // The system stack then belongs to no goroutine, and Go's own traces end here too.
  if (state.left_goroutine && rule.kind == Rule::Kind::kGoMoreStack) return StackEnd::kWhole;
  const std::uint64_t sp = std::exchange(state.goroutine_sp, 0);
  if (stack.holder_of(sp) == nullptr) return StackEnd::kCopyEnded;
  if (rule.kind == Rule::Kind::kGoMoreStack) {
    enter_caller(state, state.goroutine_pc, sp, std::nullopt, std::nullopt);
    return std::nullopt;
  }
  state.registers.set(state.cpu->stack_pointer, sp);
  return step_to_caller(rule, stack, state);
}

// The frame pointer still points into the system stack. The copy of the frame that the runtime has
// made on the goroutine's lies just below the place where that stopped to call C.
std::optional<StackEnd> step_from_callback(const Rule& rule, const StackCopy& stack,
                                           FrameState& state) {
  state.goroutine_sp = frame_address(rule, stack, state).value.value_or(0);
  constexpr Rule kByFramePointer{.kind = Rule::Kind::kOtherStack,
                                 .cfa_register = kX86_64.frame_pointer,
                                 .cfa_offset = 16,
                                 .return_address = {Where::kAtCfa, 0, -8},
                                 .frame_pointer = {Where::kAtCfa, 0, -16}};
  return state.cpu == &kX86_64 ? step_to_caller(kByFramePointer, stack, state)
                               : StackEnd::kCopyEnded;
}

}  // namespace

std::optional<StackEnd> step_by_rule(const Rule& rule, const StackCopy& stack, FrameState& state) {
  using Kind = Rule::Kind;
  switch (rule.kind) {
    case Kind::kOutermost:
    case Kind::kFiberRoot:
      return StackEnd::kWhole;
    case Kind::kSignalContext:
      return step_over_signal(stack, state);
    case Kind::kAfterClone:
      if (state.interrupted && state.registers.get(kResultRegister) == 0U) return StackEnd::kWhole;
      return step_to_caller(rule, stack, state);
    case Kind::kGoSystemStack:
    case Kind::kGoMoreStack:
      return step_to_goroutine(rule, stack, state);
    case Kind::kGoCallback:
      return step_from_callback(rule, stack, state);
    case Kind::kGoScheduler:
      state.left_goroutine = true;
      return step_to_caller(rule, stack, state);
    case Kind::kCall:
    case Kind::kInferred:
    case Kind::kInterrupted:
    case Kind::kInjectedCall:
    case Kind::kOtherStack:
      return step_to_caller(rule, stack, state);
    default:
      return StackEnd::kNoRule;
  }
}

std::optional<StackEnd> step_by_frame_pointer(const StackCopy& stack, FrameState& state) {
  constexpr std::uint64_t kLargestStack = 64 << 20;
  const Architecture& cpu = *state.cpu;
  const std::uint64_t word = cpu.word_size;
  const Word fp = state.registers.get(cpu.frame_pointer);
  const std::uint64_t sp = state.registers.get(cpu.stack_pointer).value_or(stack.address);
  if (!fp || *fp % word != 0 || *fp - sp > kLargestStack) return StackEnd::kNoRule;
  const Word pc = stack.word_at(*fp + word);
  if (!pc) return StackEnd::kCopyEnded;
  Word callers_fp = stack.word_at(*fp);
  state.registers.forget_all();
  if (cpu.has_link_register) {
    // With no stack pointer to compare with, this is what keeps the walk going up.
    if (callers_fp && *callers_fp != 0 && *callers_fp <= *fp) callers_fp = std::nullopt;
    enter_caller(state, *pc, std::nullopt, callers_fp, std::nullopt);
  } else {
    enter_caller(state, *pc, *fp + 2 * word, callers_fp, std::nullopt);
  }
  state.guessed = true;
  return std::nullopt;
}

}  // namespace oprof
