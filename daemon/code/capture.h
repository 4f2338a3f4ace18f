#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "libop/base/byte_reader.h"

namespace oprof {

// What BPF programs took of a thread in the interrupt of one sample, beyond one plain stack.
struct Capture {
  struct Stack {
    std::uint64_t address = 0;
    std::vector<std::byte> bytes;
  };

  std::vector<std::byte> script;  // An interpreter's frames: its record, from the kind on.
  std::vector<Stack> stacks;      // Those that the sample's own copy lacks, or has only a part of.
  // Where a Go thread's goroutine stopped when it last left its stack. Else 0.
  std::uint64_t goroutine_sp = 0;
  std::uint64_t goroutine_pc = 0;

  [[nodiscard]] std::size_t held_bytes() const {
    std::size_t bytes = sizeof(Capture) + script.capacity();
    for (const Stack& stack : stacks) bytes += stack.bytes.capacity();
    return bytes;
  }
};

// All that they took for it.
struct SampleCapture {
  std::uint64_t stack_address = 0;
  Bytes stack;                    // Where it lies in the ring, if it came in one piece.
  std::unique_ptr<Capture> rest;  // Most samples need none.
};

}  // namespace oprof
