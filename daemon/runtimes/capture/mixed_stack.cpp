#include "daemon/runtimes/capture/mixed_stack.h"

#include <algorithm>
#include <vector>

#include "daemon/code/code_image.h"

namespace oprof {
namespace {

using NativeFrames = std::span<const Frame>;

bool is_generated_frame(const Frame& frame) { return frame.name != Frame::kByImage; }

bool names_its_loop(const CodeImage* image) {
  return image != nullptr && image->interpreter_loop[0].end != 0;
}

AddressRange function_around(const Frame& frame) {
  const std::optional<NamedCode> code = frame.image->extent_at(frame.address);
  return code ? AddressRange{code->start, code->start + code->size} : AddressRange{};
}

// Finds the calls of an interpreter's loop in one stack.
class LoopCalls {
 public:
  LoopCalls(const InterpreterLoop& loop, NativeFrames stack)
      : shape_(loop.shape), image_(loop.interpreter_code.image) {
    if (shape_ != LoopShape::kDispatcher || image_ == nullptr || names_its_loop(image_)) return;
    const AddressRange callee = function_around(loop.interpreter_code);
    for (std::size_t depth = stack.size(); depth-- > 1;) {
      const Frame& called = stack[depth - 1];
      if (stack[depth].image == image_ &&
          (called.image == image_ ? callee.holds(called.address) : is_generated_frame(called))) {
        unnamed_loop_ = function_around(stack[depth]);
        break;
      }
    }
  }

  // The outermost frame of the innermost call.
  [[nodiscard]] NativeFrames::iterator find(NativeFrames native) const {
    auto frame = native.begin();
    while (frame != native.end() && !begins_call({frame, native.end()})) ++frame;
    return frame;
  }

  // Likewise, of the call that holds that place on the stack.
  [[nodiscard]] NativeFrames::iterator find(NativeFrames native, std::int32_t stack_offset) const {
    // Between two stacks, as at a signal, the distance to the next frame is not a frame's size.
    constexpr std::uint32_t kLargestFrame = 1 << 16;
    if (stack_offset == bpf::kSomeNativeFrame || stack_offset == bpf::kSameNativeFrame) {
      return find(native);
    }
    for (auto frame = native.begin(); frame != native.end(); ++frame) {
      const std::uint32_t into = static_cast<std::uint32_t>(stack_offset) - frame->stack_offset;
      if (into >= kLargestFrame) continue;
      const auto caller = frame + 1;
      if (caller == native.end() ? begins_call({frame, caller})
                                 : into < caller->stack_offset - frame->stack_offset) {
        return frame;
      }
    }
    return find(native);
  }

  // The innermost frame of the call that begins with that one.
  [[nodiscard]] NativeFrames::iterator last_of(NativeFrames native,
                                               NativeFrames::iterator first) const {
    if (shape_ != LoopShape::kDispatcher) return first;
    auto last = first;
    if (last != native.begin() && last[-1].image == first->image) --last;
    // Before 3.3, a helper stands between Ruby's interpreter and the compiled code that it calls.
    const std::ptrdiff_t callees = last - native.begin();
    if (callees >= 1 && is_generated_frame(last[-1])) return last - 1;
    const bool by_helper =
        callees >= 2 && last[-1].image == first->image && is_generated_frame(last[-2]);
    return by_helper ? last - 2 : last;
  }

  [[nodiscard]] std::ptrdiff_t count(NativeFrames native) const {
    std::ptrdiff_t calls = 0;
    for (; !native.empty(); native = native.subspan(1)) calls += begins_call(native) ? 1 : 0;
    return calls;
  }

 private:
  // Of the first of those frames.
  [[nodiscard]] bool begins_call(NativeFrames native) const {
    const Frame& frame = native.front();
    if (frame.image == nullptr) return false;
    if (is_generated_frame(frame)) {
      return shape_ == LoopShape::kFunctionOrCompiled && native.size() > 1 &&
             names_its_loop(native[1].image);
    }
    return frame.image->interpreter_loop[0].holds(frame.address) ||
           frame.image->interpreter_loop[1].holds(frame.address) ||
           (frame.image == image_ && unnamed_loop_.holds(frame.address));
  }

  LoopShape shape_;
  const CodeImage* image_;
  AddressRange unnamed_loop_;
};

bool is_marked(const CapturedFrame& frame) { return frame.stack_offset != bpf::kSameNativeFrame; }

// How many more calls the stack has than the script, or fewer. 0 unless they are counted off.
std::ptrdiff_t spare_calls(std::span<const CapturedFrame> script, const LoopCalls& calls,
                           const Frames& stack) {
  const auto first = std::ranges::find_if(script, is_marked);
  if (stack.end != StackEnd::kWhole || !script.back().was_read || first == script.end() ||
      first->stack_offset != bpf::kSomeNativeFrame) {
    return 0;
  }
  return calls.count(stack.frames) - std::ranges::count_if(script, is_marked);
}

}  // namespace

Frame link_frames(NativeFrames frames, Frames& stack) {
  Frame linked = frames.front();
  for (Frame caller : frames.subspan(1)) {
    stack.name(caller, {.native = linked});
    linked = caller;
  }
  return linked;
}

void limit_depth(std::uint32_t depth, Frames& stack) {
  if (stack.frames.size() <= depth) return;
  stack.frames.resize(depth);
  stack.end = StackEnd::kDepthLimit;
}

void mix_script_frames(std::span<const CapturedFrame> script, const InterpreterLoop& loop,
                       std::uint32_t depth, Frames& stack) {
  if (script.empty()) return;
  const LoopCalls calls(loop, stack.frames);
  std::ptrdiff_t spare = spare_calls(script, calls, stack);
  thread_local std::vector<Frame> unmixed;
  unmixed.swap(stack.frames);
  stack.frames.clear();
  NativeFrames native = unmixed;
  const auto keep_native = [&](NativeFrames::iterator until) {
    stack.frames.insert(stack.frames.end(), native.begin(), until);
    native = {until, native.end()};
  };

  for (bool is_innermost = true; !script.empty(); is_innermost = false) {
    // A dispatcher's spare calls are not idle: Perl goes on in a new one after some evals.
    if (!is_innermost || loop.shape != LoopShape::kDispatcher) {
      for (; spare > 0; --spare) keep_native(calls.find(native) + 1);
    }
    const auto last = script.end() - 1;
    auto marked = std::find_if(script.begin(), last, is_marked);
    for (; spare < 0 && marked != last; ++spare) marked = std::find_if(marked + 1, last, is_marked);
    const auto replaced = calls.find(native, marked->stack_offset);
    if (replaced != native.end()) {
      keep_native(calls.last_of(native, replaced));
      const Frame linked = link_frames({native.begin(), replaced + 1}, stack);
      stack.names[marked->frame.name].native = linked;
      native = {replaced + 1, native.end()};
    } else if (stack.end != StackEnd::kWhole) {
      keep_native(native.end());
    } else if (stack.frames.empty()) {
      // They can only have called the kernel's frames and the innermost of the program's.
      keep_native(
          std::ranges::find_if(native, [](const Frame& each) { return each.stack_offset != 0; }));
    }
    for (auto each = script.begin(); each <= marked; ++each) stack.frames.push_back(each->frame);
    script = {marked + 1, script.end()};
  }
  keep_native(native.end());
  limit_depth(depth, stack);
}

}  // namespace oprof
