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
  // With no return in reach, it is kUnknown if the code uses the frame pointer, or is for aarch64.
  // Else it is kUnusable: that register may be some caller's.
  Rule rule;
  bool is_frameless = false;  // It returns, and to follow the frame pointer would skip its caller.
};

// `at_call` is whether the address is one that a call will return to.
ReturnPath find_return_path(const CodeReader& code, std::uint64_t address, bool at_call,
                            const Architecture& cpu);

// For aarch64, and quicker: it gives up, with kUnknown, at the first sign of a frame.
Rule rule_if_leaf(const CodeReader& code, std::uint64_t address, const Architecture& cpu);

}  // namespace oprof
