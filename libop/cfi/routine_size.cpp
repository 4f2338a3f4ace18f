#include "libop/cfi/routine_size.h"

#include <algorithm>
#include <vector>

#include "libop/cfi/instruction.h"

namespace oprof {
namespace {

class RoutineWalker {
 public:
  RoutineWalker(Bytes code, const Architecture& cpu, bool names_local_code)
      : code_(code), cpu_(cpu), names_local_code_(names_local_code), reached_(code.size()) {}

  std::size_t measure() {
    for (paths_ = {0}; !paths_.empty();) {
      const std::size_t at = paths_.back();
      paths_.pop_back();
      if (at < code_.size() && !reached_[at] && !follow(at) && names_local_code_) {
        return code_.size();
      }
    }
    if (names_local_code_) return furthest_;
    // A jump over other code may be a tail call, so the first real gap is the end.
    std::size_t end = 0;
    for (std::size_t at = 0; at < code_.size() && reached_[at]; at = after_padding(end)) {
      while (at < code_.size() && reached_[at]) ++at;
      end = at;
    }
    return end;
  }

 private:
  using Flow = ScannedInstruction::Flow;

  // Takes one instruction. False if there is no telling where it leads.
  bool follow(std::size_t at) {
    const auto step = decode_instruction(code_.subspan(at), cpu_);
    if (!step) return false;
    const std::size_t next = at + step->length;
    for (std::size_t byte = at; byte < next; ++byte) reached_[byte] = true;
    furthest_ = std::max(furthest_, next);
    const std::size_t target = at + static_cast<std::size_t>(step->target.value_or(0));
    switch (step->flow) {
      case Flow::kBranch:
        paths_.push_back(target);
        [[fallthrough]];
      case Flow::kNext:
        paths_.push_back(next);
        return true;
      case Flow::kCall:
        if (names_local_code_) paths_.push_back(target);
        // With padding after it, it may be a call that never returns, and the routine's last.
        if (names_local_code_ || after_padding(next) == next) paths_.push_back(next);
        return true;
      case Flow::kJump:
        // A jump to the very next code is a tail call.
        if (names_local_code_ || target != after_padding(next)) paths_.push_back(target);
        return step->target.has_value();
      default:
        return true;
    }
  }

  [[nodiscard]] std::size_t after_padding(std::size_t at) const {
    return at + padding_size(code_.subspan(at), cpu_);
  }

  Bytes code_;
  const Architecture& cpu_;
  bool names_local_code_;
  std::vector<bool> reached_;  // By byte.
  std::size_t furthest_ = 0;
  std::vector<std::size_t> paths_;
};

}  // namespace

std::size_t routine_size(Bytes code, const Architecture& cpu, bool names_local_code) {
  return RoutineWalker(code, cpu, names_local_code).measure();
}

}  // namespace oprof
