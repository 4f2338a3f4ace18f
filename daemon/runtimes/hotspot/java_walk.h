// Unwinds HotSpot's frames on x86-64, from a copy of the stack.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "daemon/runtimes/hotspot/java_code.h"
#include "daemon/runtimes/hotspot/jvm_layout.h"
#include "daemon/runtimes/runtime.h"

namespace oprof {

struct JavaFrame {
  // In a blob, as in a Location. It is the blob's first if no method of it is running.
  std::uint64_t address = 0;
  // For an interpreted frame.
  std::uint64_t method = 0;
  std::uint16_t bytecode_index = 0;
};

// Adds the frames from `thread` up to the next that is outside the code cache, and moves `thread`
// there. If it cannot, it says why the stack ends.
std::optional<StackEnd> walk_java_frames(const JvmLayout& layout, JavaCode& code,
                                         const StackCopy& stack, ThreadState& thread,
                                         std::vector<JavaFrame>& frames);

}  // namespace oprof
