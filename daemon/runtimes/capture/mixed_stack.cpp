#include "daemon/runtimes/capture/mixed_stack.h"

#include <algorithm>
#include <vector>

#include "daemon/code/code_image.h"
#include "daemon/runtimes/capture/script_language.h"

namespace oprof {
namespace {

using NativeFrames = std::span<const Frame>;

bool is_interpreter_loop(const Frame& frame) {
  return frame.image != nullptr && (frame.image->interpreter_loop[0].holds(frame.address) ||
                                    frame.image->interpreter_loop[1].holds(frame.address));
}

NativeFrames::iterator find_native_frame(NativeFrames native, std::int32_t stack_offset) {
  // Between two stacks, as at a signal, the distance to the next frame is not a frame's size.
  constexpr std::uint32_t kLargestFrame = 1 << 16;
  if (stack_offset != bpf::kSomeNativeFrame && stack_offset != bpf::kSameNativeFrame) {
    for (auto frame = native.begin(); frame != native.end(); ++frame) {
      const std::uint32_t into = static_cast<std::uint32_t>(stack_offset) - frame->stack_offset;
      if (into >= kLargestFrame) continue;
      const auto caller = frame + 1;
      if (caller == native.end() ? is_interpreter_loop(*frame)
                                 : into < caller->stack_offset - frame->stack_offset) {
        return frame;
      }
    }
  }
  return std::ranges::find_if(native, is_interpreter_loop);
}

// Where there are no marks, one call too many in a whole stack is the innermost's coming or going.
bool has_idle_call(std::span<const CapturedFrame> script, const Frames& stack) {
  return stack.end == StackEnd::kWhole && script.front().stack_offset == bpf::kSomeNativeFrame &&
         std::ranges::count_if(stack.frames, is_interpreter_loop) == std::ssize(script) + 1;
}

}  // namespace

void mix_script_frames(std::span<const CapturedFrame> script, std::uint32_t depth, Frames& stack) {
  if (script.empty() || depth == 0) return;
  const bool skips_a_call = has_idle_call(script, stack);
  thread_local std::vector<Frame> unmixed;
  unmixed.swap(stack.frames);
  stack.frames.clear();
  NativeFrames native = unmixed;
  const auto keep_native = [&](NativeFrames::iterator until) {
    stack.frames.insert(stack.frames.end(), native.begin(), until);
    native = {until, native.end()};
  };
  if (skips_a_call) keep_native(std::ranges::find_if(native, is_interpreter_loop) + 1);

  while (!script.empty()) {
    const auto marked = std::find_if(
        script.begin(), script.end() - 1,
        [](const CapturedFrame& each) { return each.stack_offset != bpf::kSameNativeFrame; });
    const auto replaced = find_native_frame(native, marked->stack_offset);
    if (replaced != native.end()) {
      keep_native(replaced);
      stack.names[marked->frame.name].native = native.front();
      native = native.subspan(1);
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
  if (stack.frames.size() > depth) {
    stack.frames.resize(depth);
    stack.end = StackEnd::kDepthLimit;
  }
}

}  // namespace oprof
