// Generated code is unwound by its frame pointer. But until a function has made its frame, and
// once it has left it, that is its caller's, and following it would skip the caller.
#pragma once

#include <cstddef>

#include "libop/base/byte_reader.h"
#include "libop/cfi/architecture.h"
#include "libop/cfi/rule.h"

namespace oprof {

inline constexpr std::size_t kFrameEdgeBytes = 96;

// Looks ahead from the instruction at which a thread was stopped, since a function's start is not
// known. The rule is kUnknown where the frame pointer is to be followed.
Rule rule_at_frame_edge(Bytes code, const Architecture& cpu);

// Whether these bytes hold a prologue that sets the frame pointer. On aarch64 the ABI asks for one.
bool makes_frame_pointer(Bytes code, const Architecture& cpu);

}  // namespace oprof
