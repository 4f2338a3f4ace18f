#pragma once

#include <cstdint>
#include <optional>

#include "daemon/unwind/locator.h"
#include "daemon/unwind/step.h"

namespace oprof {

// One sample's way up its stack, a frame at a time.
class Walk {
 public:
  Walk(ImageServices& services, Unwinding& unwinding, bool may_wait)
      : unwinding_(unwinding),
        sample_(*unwinding.sample),
        frames_(unwinding.frames.frames),
        locator_(services, sample_, *unwinding.space, may_wait) {}

  // These two say whether there are more steps. After the last, the Unwinding is complete.
  bool start(std::uint16_t machine, std::size_t longest_kernel_chain);
  bool step();

  // Where the next step starts. If that has rules, it needs set_rule() first.
  [[nodiscard]] const Site& site() const { return site_; }
  void set_rule(const Rule& rule) { rule_ = &rule; }
  // Starts to load the part of the stack that the step will read.
  void prefetch_frame() const {
    const auto base = state_.registers.get(rule_->cfa_register);
    stack_.prefetch(base.value_or(0) + rule_->cfa_offset - stack_.word_size);
  }

 private:
  void add_leaf();
  StackEnd follow_user_chain();
  bool start_in_user_code();
  bool enter_site();
  bool finish(StackEnd end);

  Unwinding& unwinding_;
  const RawSample& sample_;
  std::vector<Frame>& frames_;
  Site site_;
  const Rule* rule_ = nullptr;
  StackCopy stack_;
  Locator locator_;
  FrameState state_;
  Rule generated_rule_;
};

}  // namespace oprof
