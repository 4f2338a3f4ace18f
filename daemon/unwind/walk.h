#pragma once

#include <cstdint>
#include <vector>

#include "daemon/unwind/locator.h"
#include "daemon/unwind/plain_call.h"
#include "libop/base/prefetch.h"

namespace oprof {

// One sample's way up its stack, a frame at a time.
class Walk {
 public:
  Walk(ImageServices& services, Unwinding& unwinding, KnownSpace& known, bool may_wait)
      : unwinding_(unwinding),
        sample_(*unwinding.sample),
        frames_(unwinding.frames.frames),
        locator_(services, sample_, *unwinding.space, known, may_wait) {}

  // These two say whether there are more steps. After the last, the Unwinding is complete.
  bool start(std::uint16_t machine, std::size_t longest_kernel_chain);
  [[gnu::always_inline]] bool step() {
    if (frame_place_ == 0 || !call_.step(stack_, frame_place_, state_)) return step_by_any_rule();
    return enter_caller(StackEnd::kBadFrame);
  }

  // Where the next step starts.
  [[nodiscard]] const Site& site() const { return site_; }
  [[nodiscard]] bool is_at_call() const { return !state_.interrupted; }
  // Spares the step its search for the site's rule, and starts to load what it will read.
  [[gnu::always_inline]] void expect(PlainCall call) {
    call_ = call;
    frame_place_ = call.place_in(stack_, state_);
    if (frame_place_ != 0) prefetch(call.return_slot(stack_, frame_place_));
  }

 private:
  void add_leaf();
  StackEnd follow_user_chain();
  bool start_in_user_code();
  bool step_by_any_rule();
  [[gnu::always_inline]] bool enter_caller(StackEnd if_unmapped) {
    // A signed return address has its signature in the bits that no address uses.
    state_.pc &= address_bits_;
    const Site caller = locator_.in_process(state_.pc - (is_at_call() ? 1 : 0), Loaded::kRules);
    if (caller.frame.image == nullptr) return finish(if_unmapped);
    Frame& frame = frames_.emplace_back();
    frame.image = site_.frame.image = caller.frame.image;
    frame.address = site_.frame.address = caller.frame.address;
    site_.rules = caller.rules;
    site_.generated = caller.generated;
    return may_go_on();
  }
  bool may_go_on() {
    call_ = {};
    frame_place_ = 0;
    if (frames_.size() > sample_.stack_depth) return finish(StackEnd::kDepthLimit);
    return site_.rules != nullptr || site_.generated || finish(StackEnd::kImageUnread);
  }
  bool finish(StackEnd end);

  Unwinding& unwinding_;
  const RawSample& sample_;
  std::vector<Frame>& frames_;
  Site site_;
  PlainCall call_;
  std::uint64_t frame_place_ = 0;
  std::uint64_t address_bits_ = ~std::uint64_t{0};
  StackCopy stack_;
  Locator locator_;
  FrameState state_;
};

}  // namespace oprof
