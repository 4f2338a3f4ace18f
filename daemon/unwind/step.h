// One step up a stack. These know nothing of images, so the caller checks where a step leads.
#pragma once

#include <optional>

#include "daemon/unwind/sampled_registers.h"
#include "libop/cfi/rule.h"

namespace oprof {

// Each moves `state` to its caller's, or leaves it and says why the stack ends here.
std::optional<StackEnd> step_by_rule(const Rule& rule, const StackCopy& stack, FrameState& state);
std::optional<StackEnd> step_by_frame_pointer(const StackCopy& stack, FrameState& state);

}  // namespace oprof
