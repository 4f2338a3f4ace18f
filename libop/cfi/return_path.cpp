#include "libop/cfi/return_path.h"

#include <optional>
#include <unordered_set>
#include <utility>
#include <vector>

#include "libop/cfi/instruction.h"
#include "libop/cfi/path_effect.h"

namespace oprof {
namespace {

class ReturnSearch {
 public:
  ReturnSearch(const CodeReader& code, const Architecture& cpu, bool only_leaf)
      : code_(code), cpu_(cpu), only_leaf_(only_leaf) {}

  ReturnPath run(std::uint64_t address, bool at_call) {
    forks_.push_back({address, PathEffect(cpu_, at_call)});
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
  static constexpr std::size_t kMostInstructions = 4096;

  struct Way {
    std::uint64_t at = 0;
    PathEffect effect;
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
      if (only_leaf_ && needs_frame(*next)) return ReturnPath{};
      if (next->flow == Flow::kReturn) {
        const std::optional<Rule> rule = way.effect.rule_by_return();
        if (!rule) break;
        return ReturnPath{*rule, way.effect.ignores_frame_pointer()};
      }
      const std::uint64_t target = way.at + static_cast<std::uint64_t>(next->target.value_or(0));
      if (next->flow == Flow::kJump && (!next->target || code_(target).empty())) {
        note_jump_out_of_sight(way, *next);
      }
      uses_frame_pointer_ |=
          next->transfer.is_based_on(cpu_.frame_pointer) && way.effect.keeps_frame_pointer();
      way.effect.pass(*next);
      if (next->flow == Flow::kBranch) forks_.push_back({target, way.effect});
      // A trap or an indirect jump leads to itself, and so ends this way.
      way.at = next->runs_on() ? way.at + next->length : target;
    }
    return std::nullopt;
  }

  static bool needs_frame(const ScannedInstruction& step) {
    return step.flow == Flow::kCall || step.restores_link_register || step.restores_frame_pointer ||
           step.stack_pointer.write == ScannedInstruction::Write::kFromOther;
  }

  // It is a tail call if the frame has been left, or in a bare stub. Else on x86 it is taken for a
  // switch, one of whose cases comes next. A link register would pass for right in any code.
  void note_jump_out_of_sight(const Way& way, const ScannedInstruction& jump) {
    constexpr std::size_t kLongestStub = 16;
    const std::optional<Rule> rule = way.effect.rule_by_return();
    const bool is_stub = (jump.jumps_by_pointer || jump.target) && seen_.size() <= kLongestStub &&
                         !uses_frame_pointer_;
    if (rule && rule->return_address.where == SavedRegister::Where::kAtCfa &&
        (is_stub || !way.effect.keeps_stack_pointer())) {
      by_tail_call_ = by_tail_call_.value_or(*rule);
    } else if (!cpu_.has_link_register) {
      cases_.push_back({way.at + jump.length, way.effect});
    }
  }

  const CodeReader& code_;
  const Architecture& cpu_;
  const bool only_leaf_;
  std::vector<Way> forks_;
  std::vector<Way> cases_;
  std::unordered_set<std::uint64_t> seen_;
  bool uses_frame_pointer_ = false;
  std::optional<Rule> by_tail_call_;  // For lack of a return, which is surer.
};

}  // namespace

ReturnPath find_return_path(const CodeReader& code, std::uint64_t address, bool at_call,
                            const Architecture& cpu) {
  return ReturnSearch(code, cpu, /*only_leaf=*/false).run(address, at_call);
}

Rule rule_if_leaf(const CodeReader& code, std::uint64_t address, const Architecture& cpu) {
  return ReturnSearch(code, cpu, /*only_leaf=*/true).run(address, /*at_call=*/false).rule;
}

}  // namespace oprof
