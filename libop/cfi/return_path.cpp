#include "libop/cfi/return_path.h"

#include <algorithm>
#include <optional>
#include <unordered_set>
#include <utility>
#include <vector>

#include "libop/cfi/frame_edge.h"
#include "libop/cfi/instruction.h"

namespace oprof {
namespace {

// What a register held where the search began, plus an offset.
struct Relative {
  std::uint8_t reg = 0;
  std::int64_t offset = 0;

  bool operator==(const Relative&) const = default;
};

std::optional<Relative> plus(std::optional<Relative> value, std::int64_t amount) {
  if (value) value->offset += amount;
  return value;
}

class ReturnSearch {
 public:
  ReturnSearch(const CodeReader& code, const Architecture& cpu)
      : code_(code), cpu_(cpu), first_sp_{cpu.stack_pointer}, first_fp_{cpu.frame_pointer} {}

  ReturnPath run(std::uint64_t address, bool at_call) {
    forks_.push_back(
        {.at = address, .sp = first_sp_, .fp = {first_fp_}, .highest_used = at_call ? 0 : -1});
    if (const std::optional<ReturnPath> found = follow_forks()) return *found;
    while (!by_tail_call_ && !cases_.empty()) {
      forks_ = std::exchange(cases_, {});
      if (const std::optional<ReturnPath> found = follow_forks()) return {found->rule};
    }
    if (by_tail_call_) return {*by_tail_call_};
    const bool may_be_chained = uses_frame_pointer_ || cpu_.has_link_register;
    return {{.kind = may_be_chained ? Rule::Kind::kUnknown : Rule::Kind::kUnusable}};
  }

 private:
  using Flow = ScannedInstruction::Flow;
  using Write = ScannedInstruction::Write;
  using Where = SavedRegister::Where;
  static constexpr std::size_t kMostInstructions = 4096;

  // The frame pointer holds a known value, or what a slot held where the search began, or neither.
  struct Content {
    std::optional<Relative> value;
    std::optional<Relative> loaded_from;
  };

  struct Way {
    std::uint64_t at = 0;
    std::optional<Relative> sp;
    Content fp;
    std::optional<Relative> saved_at;  // Where the way has put the frame pointer, until popped.
    Content saved;
    bool has_saved = false;
    // The return address lies above all that is pushed, and above the stack pointer at each call.
    // That also tells when a call that never returns has led into the next function.
    std::int64_t highest_used = 0;
  };

  std::optional<ReturnPath> follow_forks() {
    while (!forks_.empty()) {
      const Way way = forks_.back();
      forks_.pop_back();
      if (const std::optional<ReturnPath> found = follow(way)) return found;
    }
    return std::nullopt;
  }

  std::optional<ReturnPath> follow(Way way) {
    while (seen_.size() < kMostInstructions && seen_.insert(way.at).second) {
      const std::optional<ScannedInstruction> next = decode_instruction(code_(way.at), cpu_);
      if (!next) break;
      const std::uint64_t target = way.at + static_cast<std::uint64_t>(next->target.value_or(0));
      if (cpu_.has_link_register) {
        if (needs_frame(*next)) return ReturnPath{};
        if (next->flow == Flow::kReturn) return ReturnPath{rule_by_link_register(cpu_)};
      } else if (next->flow == Flow::kReturn) {
        return at_return(way);
      } else if (next->flow == Flow::kJump && (!next->target || code_(target).empty())) {
        note_jump_out_of_sight(way, *next);
      }
      way = after(way, *next);
      if (next->flow == Flow::kBranch) {
        forks_.push_back(way);
        forks_.back().at = target;
      }
      // A trap or an indirect jump leads to itself, and so ends this way.
      way.at = next->runs_on() ? way.at + next->length : target;
    }
    return std::nullopt;
  }

  static bool needs_frame(const ScannedInstruction& step) {
    return step.flow == Flow::kCall || step.restores_link_register || step.restores_frame_pointer ||
           step.stack_pointer.write == Write::kFromOther;
  }

  // It is a tail call if the frame has been left, or in a bare stub. Else it is taken for a switch,
  // one of whose cases comes next.
  void note_jump_out_of_sight(Way way, const ScannedInstruction& jump) {
    constexpr std::size_t kLongestStub = 16;
    const std::optional<ReturnPath> path = at_return(way);
    const bool is_stub = (jump.jumps_by_pointer || jump.target) && seen_.size() <= kLongestStub;
    if (path && (way.sp != first_sp_ || (is_stub && !uses_frame_pointer_))) {
      by_tail_call_ = by_tail_call_.value_or(path->rule);
    } else {
      way.at += jump.length;
      cases_.push_back(way);
    }
  }

  static std::optional<Relative> changed(const ScannedInstruction::Change& change,
                                         std::optional<Relative> itself,
                                         std::optional<Relative> other) {
    if (change.write == Write::kUnknown) return std::nullopt;
    return plus(change.write == Write::kFromOther ? other : itself, change.amount);
  }

  Way after(const Way& way, const ScannedInstruction& step) {
    Way next = way;
    next.sp = changed(step.stack_pointer, way.sp, way.fp.value);
    if (step.frame_pointer.write != Write::kNone) {
      next.fp = {changed(step.frame_pointer, way.fp.value, way.sp)};
    }
    if (step.saves_frame_pointer && !way.saved_at) {
      next.saved_at = plus(way.sp, *step.saves_frame_pointer);
      next.saved = way.fp;
      next.has_saved = true;
    }
    if (step.restores_frame_pointer) {
      const bool is_leave = step.stack_pointer.write == Write::kFromOther;
      const std::optional<Relative> slot =
          is_leave ? way.fp.value : plus(way.sp, step.transfer.offset);
      next.fp = slot && slot == way.saved_at ? way.saved : Content{.loaded_from = slot};
    }
    if (next.saved_at && next.sp && next.saved_at->reg == next.sp->reg &&
        next.saved_at->offset < next.sp->offset) {
      next.saved_at.reset();
    }
    const bool pushes = step.flow == Flow::kCall || step.stack_pointer.amount == -cpu_.word_size;
    if (pushes && next.sp && next.sp->reg == cpu_.stack_pointer) {
      next.highest_used = std::max(way.highest_used, next.sp->offset);
    }
    uses_frame_pointer_ |= step.transfer.kind != ScannedInstruction::Transfer::Kind::kNone &&
                           step.transfer.base == cpu_.frame_pointer && way.fp.value == first_fp_;
    return next;
  }

  [[nodiscard]] std::optional<ReturnPath> at_return(const Way& way) const {
    constexpr std::int64_t kLargestFrame = 1 << 20;
    if (!way.sp) return std::nullopt;
    const auto [base, slot] = *way.sp;
    const bool by_sp = base == cpu_.stack_pointer;
    if (slot <= (by_sp ? way.highest_used : 0) || slot > kLargestFrame) return std::nullopt;
    Rule rule{.kind = Rule::Kind::kInferred,
              .cfa_register = base,
              .cfa_offset = static_cast<std::int32_t>(slot + cpu_.word_size),
              .return_address = {Where::kAtCfa, 0, -cpu_.word_size},
              .frame_pointer = {way.fp.value == first_fp_ ? Where::kUnchanged : Where::kLost},
              .base_pointer = {Where::kLost}};
    const std::optional<Relative>& saved = way.fp.loaded_from;
    if (saved && saved->reg == base && saved->offset < slot && saved->offset > -kLargestFrame) {
      rule.frame_pointer = {Where::kAtCfa, 0,
                            static_cast<std::int32_t>(saved->offset - rule.cfa_offset)};
    }
    return ReturnPath{rule, by_sp && way.fp.value == first_fp_ && !way.has_saved};
  }

  const CodeReader& code_;
  const Architecture& cpu_;
  const Relative first_sp_;
  const Relative first_fp_;
  std::vector<Way> forks_;
  std::vector<Way> cases_;
  std::unordered_set<std::uint64_t> seen_;
  bool uses_frame_pointer_ = false;
  std::optional<Rule> by_tail_call_;  // For lack of a return, which is surer.
};

}  // namespace

ReturnPath find_return_path(const CodeReader& code, std::uint64_t address, bool at_call,
                            const Architecture& cpu) {
  return ReturnSearch(code, cpu).run(address, at_call);
}

}  // namespace oprof
