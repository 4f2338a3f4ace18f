#include "libop/cfi/frame_edge.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string_view>

#include "libop/cfi/instruction.h"

namespace oprof {
namespace {

// Offsets are from the stack pointer as it was sampled.
class EdgeScan {
 public:
  EdgeScan(Bytes code, const Architecture& cpu) : code_(code), cpu_(cpu) {}

  Rule run() {
    constexpr int kMostInstructions = 32;
    for (int count = 0; count < kMostInstructions; ++count) {
      const std::optional<ScannedInstruction> next = decode_at(at_);
      if (!next) break;
      if (const std::optional<Rule> rule = follow(*next)) return *rule;
    }
    return {};
  }

 private:
  using Flow = ScannedInstruction::Flow;
  using Write = ScannedInstruction::Write;

  [[nodiscard]] std::optional<ScannedInstruction> decode_at(std::int64_t at) const {
    if (at < 0 || at >= std::ssize(code_)) return std::nullopt;
    return decode_instruction(code_.subspan(at), cpu_);
  }

  std::optional<Rule> follow(const ScannedInstruction& next) {
    if (next.flow == Flow::kReturn) return without_frame(sp_);
    if (next.saves_frame_pointer && next.saves_link_register) return without_frame(sp_);
    if (next.frame_pointer.write == Write::kFromOther) return before_frame(next);
    const bool in_frame = next.flow == Flow::kCall || next.restores_frame_pointer ||
                          next.restores_link_register ||
                          next.stack_pointer.write == Write::kFromOther;
    if (in_frame || next.flow == Flow::kTrap || next.frame_pointer.write != Write::kNone ||
        (next.flow == Flow::kJump && !next.target)) {
      return Rule{};
    }
    sp_ += next.stack_pointer.amount;
    sp_lost_ = sp_lost_ || next.stack_pointer.write == Write::kUnknown;
    if (next.stack_pointer.amount == -cpu_.word_size) highest_push_ = std::max(highest_push_, sp_);
    at_ += next.flow == Flow::kJump ? next.target.value_or(0) : next.length;
    return std::nullopt;
  }

  // HotSpot may point it at the frame's record in two steps.
  [[nodiscard]] Rule before_frame(const ScannedInstruction& setting) const {
    std::int64_t record = sp_ + setting.frame_pointer.amount;
    const std::optional<ScannedInstruction> after = decode_at(at_ + setting.length);
    if (after && after->frame_pointer.write == Write::kFromItself) {
      record += after->frame_pointer.amount;
    }
    return without_frame(record + cpu_.word_size);
  }

  [[nodiscard]] Rule without_frame(std::int64_t return_slot) const {
    using Where = SavedRegister::Where;
    constexpr std::int64_t kLargestFrame = 1 << 20;
    Rule rule{.kind = Rule::Kind::kInferred, .cfa_register = cpu_.stack_pointer};
    if (cpu_.has_link_register) {
      rule.return_address = {Where::kInRegister, cpu_.return_address};
      rule.stack_pointer = {Where::kLost};
      return rule;
    }
    // Code that moves its return address may not have put it there yet.
    if (sp_lost_ || return_slot < 0 || return_slot <= highest_push_ ||
        return_slot > kLargestFrame) {
      return {.kind = Rule::Kind::kUnusable};
    }
    rule.cfa_offset = static_cast<std::int32_t>(return_slot + cpu_.word_size);
    rule.return_address = {Where::kAtCfa, 0, -cpu_.word_size};
    return rule;
  }

  Bytes code_;
  const Architecture& cpu_;
  std::int64_t at_ = 0;
  std::int64_t sp_ = 0;
  std::int64_t highest_push_ = std::numeric_limits<std::int64_t>::min();
  bool sp_lost_ = false;
};

}  // namespace

Rule rule_at_frame_edge(Bytes code, const Architecture& cpu) { return EdgeScan(code, cpu).run(); }

bool makes_frame_pointer(Bytes code, const Architecture& cpu) {
  const auto holds = [&](std::string_view bytes) {
    return text_of(code).find(bytes) != std::string_view::npos;
  };
  if (cpu.has_link_register) return true;
  if (cpu.word_size == 4) return holds("\x55\x89\xe5") || holds("\x55\x8b\xec");
  // PUSH and MOV, in both encodings; LEA, once the frame is made; or MOV and POP, to leave it,
  // which is all that code has that is entered in the middle of a loop.
  return holds("\x55\x48\x89\xe5") || holds("\x55\x48\x8b\xec") || holds("\x48\x8d\x6c\x24") ||
         holds("\x48\x8b\xe5\x5d") || holds("\x48\x89\xec\x5d");
}

}  // namespace oprof
