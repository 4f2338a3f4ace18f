#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "libop/base/byte_reader.h"

namespace oprof {

// What BPF programs took of a thread in the interrupt of one sample, beyond one plain stack.
struct Capture {
  // Gaps between these are not filled: each of Ruby's threads has 1 MiB of untouched pages amid
  // its frames.
  struct StackPiece {
    std::uint64_t address = 0;
    Bytes bytes;  // In the ring, until detach().
  };

  std::vector<std::byte> script;   // An interpreter's frames: its record, from the kind on.
  std::vector<StackPiece> pieces;  // Of the stacks that the sample's own copy lacks, or cuts short.
  // Where a Go thread's goroutine stopped when it last left its stack. Else 0.
  std::uint64_t goroutine_sp = 0;
  std::uint64_t goroutine_pc = 0;
  std::unique_ptr<std::byte[]> own_bytes;
  std::vector<std::shared_ptr<const std::byte[]>> shared_bytes;  // Or these hold each piece's.

  [[nodiscard]] std::size_t stack_bytes() const {
    std::size_t bytes = 0;
    for (const StackPiece& piece : pieces) bytes += piece.bytes.size();
    return bytes;
  }
  [[nodiscard]] std::size_t held_bytes() const {
    const std::size_t shared =
        shared_bytes.capacity() * (sizeof(StackPiece) + sizeof(shared_bytes[0]));
    return sizeof(Capture) + script.capacity() + (shared_bytes.empty() ? stack_bytes() : shared);
  }
  // Copies what the pieces point to.
  void detach() {
    auto copy = std::make_unique_for_overwrite<std::byte[]>(stack_bytes());
    std::byte* next = copy.get();
    for (StackPiece& piece : pieces) {
      const Bytes in_ring = std::exchange(piece.bytes, {next, piece.bytes.size()});
      next = std::copy(in_ring.begin(), in_ring.end(), next);
    }
    own_bytes = std::move(copy);
    shared_bytes.clear();
  }
};

// All that they took for it.
struct SampleCapture {
  std::uint64_t stack_address = 0;  // Of the first stack.
  std::uint64_t word_below_stack = 0;
  Bytes stack;                    // Where it lies in the ring, if it came in one piece.
  std::unique_ptr<Capture> rest;  // Most samples need none.
};

}  // namespace oprof
