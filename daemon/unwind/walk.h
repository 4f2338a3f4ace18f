#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "daemon/unwind/locator.h"
#include "daemon/unwind/plain_call.h"

namespace oprof {

// One sample's way up its stack, a frame at a time.
class Walk {
 public:
  Walk(ImageServices& services, Unwinding& unwinding, KnownSpace& known, bool may_wait)
      : frames_(unwinding.frames.frames),
        locator_(services, *unwinding.sample, *unwinding.space, known, may_wait),
        unwinding_(unwinding),
        sample_(*unwinding.sample) {}

  // These two say whether there are more steps. After the last, the Unwinding is complete.
  bool start(std::uint16_t machine, std::size_t longest_kernel_chain);
  [[gnu::always_inline]] bool step() {
    const std::uint64_t pc = plain_.step();
    if (pc == 0) return step_by_any_rule();
    const std::uint64_t call = (pc & address_bits_) - 1;
    const KnownText& text = locator_.latest_text();
    if (!text.holds(call) || frames_left_ == 0) return enter_caller(call, StackEnd::kBadFrame);
    --frames_left_;
    site_.rules = text.rules;
    site_.frame.address = call + text.bias;
    add_caller({text.image, call + text.bias, Frame::kByImage, stack_offset()});
    return true;
  }

  // Where the next step starts. Generated code has no rules.
  [[nodiscard]] const ParsedBinary* rules() const { return site_.rules; }
  [[nodiscard]] std::uint64_t address() const { return site_.frame.address; }
  [[nodiscard]] const Architecture& cpu() const { return *state_.cpu; }
  [[nodiscard]] bool is_at_call() const { return plain_.has_moved() || !state_.interrupted; }
  // Due before each step from where there are rules(). It spares the step its search for one.
  [[gnu::always_inline]] void expect(PlainCall call) { plain_.expect(call); }

 private:
  // Left to itself, GCC calls push_back, and stalls as it copies the frame: 10% of the replay.
  [[gnu::always_inline, gnu::flatten]] void add_caller(Frame frame) {
    frames_.emplace_back() = frame;
  }
  [[nodiscard]] std::uint32_t stack_offset() const {
    return static_cast<std::uint32_t>(plain_.stack_pointer() - stack_.address);
  }
  [[nodiscard]] bool has_no_copy() const { return stack_.bytes.empty() && stack_.next == nullptr; }
  void use_capture(const Capture& capture);
  void use_word_below_stack();
  void add_leaf();
  StackEnd follow_user_chain();
  bool start_in_user_code();
  bool step_by_any_rule();
  std::optional<bool> step_by_runtime();
  Rule generated_rule();
  void pass_chained_frames();
  bool enter_caller(std::uint64_t address, StackEnd if_unmapped);
  bool may_go_on();
  [[nodiscard]] bool entered_kernel_for(std::string_view prefix) const;
  [[nodiscard]] StackEnd explain(StackEnd end) const;
  bool finish(StackEnd end);

  // What a plain step needs comes first, and takes few cache lines.
  PlainRun plain_;
  // A signed return address has its signature in the bits that no address uses.
  std::uint64_t address_bits_ = ~std::uint64_t{0};
  std::size_t frames_left_ = 0;
  std::vector<Frame>& frames_;
  Site site_;
  Locator locator_;
  Unwinding& unwinding_;
  const RawSample& sample_;
  StackCopy stack_;
  FrameState state_;
  std::vector<StackCopy> captured_;
  StackCopy red_zone_;
  std::size_t kernel_frames_ = 0;
};

}  // namespace oprof
