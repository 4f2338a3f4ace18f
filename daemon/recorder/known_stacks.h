#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "daemon/recorder/heap_ledger.h"

namespace oprof {

// Knows a program's stacks again by their return addresses, so that most allocations need no
// Sample. Where every allocation is taken, that halves the time of a loop of malloc and free.
//
// The unwinder's frames tell how far each return address lies from the last. Following those steps
// through another copy gives a hash, which is known only if the same words lie in the same places.
// So a wrong step costs a miss, never a wrong stack.
class KnownStacks {
 public:
  struct Copy {
    std::uint32_t tid = 0;
    std::uint64_t stack_pointer = 0;
    std::uint64_t program_counter = 0;
    Bytes bytes;
  };

  // Null if it is not known.
  [[nodiscard]] std::shared_ptr<HeapStack> find(const Copy& copy) const;
  // `stack` is what was unwound from the copy, which came from that position in the ring.
  void learn(const Copy& copy, std::uint64_t position, const std::shared_ptr<HeapStack>& stack);
  // The program's code or its threads' names have changed, somewhere before that position.
  void forget(std::uint64_t position);

 private:
  std::vector<std::uint32_t> steps_;  // By a hash of the address. 0 for an outermost frame.
  std::unordered_map<std::uint64_t, std::shared_ptr<HeapStack>> stacks_;
  std::uint64_t valid_from_ = 0;
};

}  // namespace oprof
