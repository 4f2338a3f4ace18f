// Generated code has no known starts of functions. But what a function does on its way to a return
// tells where its frame is, whether or not it keeps a frame pointer.
#pragma once

#include <cstdint>
#include <functional>

#include "libop/base/byte_reader.h"
#include "libop/cfi/architecture.h"
#include "libop/cfi/rule.h"

namespace oprof {

// The code from an address on: at least one instruction's bytes, or none if it cannot be read.
using CodeReader = std::function<Bytes(std::uint64_t address)>;

struct ReturnPath {
  // With no return in reach, it is kUnknown if the code uses the frame pointer, and else kUnusable:
  // that register may then be some caller's.
  Rule rule;
  bool is_frameless = false;  // It returns, and to follow the frame pointer would skip its caller.
};

// `at_call` is whether the address is one that a call will return to. On aarch64 it must not be,
// and only a return by the link register as it stands is found. All else is kUnknown there.
ReturnPath find_return_path(const CodeReader& code, std::uint64_t address, bool at_call,
                            const Architecture& cpu);

}  // namespace oprof
