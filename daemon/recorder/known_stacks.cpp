#include "daemon/recorder/known_stacks.h"

#include <algorithm>
#include <cstring>

#include "libop/base/id_cache.h"
#include "libop/base/prefetch.h"

namespace oprof {
namespace {

constexpr unsigned kStepBits = 16;
constexpr std::size_t kMostKnownStacks = 1 << 16;

std::size_t step_slot(std::uint64_t address) {
  return address * 0x9e3779b97f4a7c15ULL >> (64 - kStepBits);
}

// On x86-64, a frame's stack pointer is just above the address that its callee returns to.
std::uint64_t return_address_below(Bytes stack, std::size_t offset) {
  std::uint64_t word = 0;
  std::memcpy(&word, &stack[offset - sizeof word], sizeof word);
  return word;
}

// Another CPU wrote the copy, and each step's read waits for the last. Most frames lie near its
// ends.
void prefetch_ends(Bytes stack) {
  constexpr std::size_t kCacheLine = 64;
  constexpr std::size_t kEndBytes = 1536;
  for (std::size_t at = 0; at < std::min(stack.size(), kEndBytes); at += kCacheLine) {
    prefetch(&stack[at]);
    if (at < kEndBytes / 4) prefetch(&stack[stack.size() - 1 - at]);
  }
}

std::uint64_t first_hash(const KnownStacks::Copy& copy) {
  return scramble(scramble(scramble(copy.tid) + copy.stack_pointer) + copy.program_counter);
}

std::uint64_t next_hash(std::uint64_t hash, std::uint64_t address, std::uint64_t offset) {
  return scramble(hash + address + (offset << 44));
}

}  // namespace

std::shared_ptr<HeapStack> KnownStacks::find(const Copy& copy) const {
  if (stacks_.empty()) return nullptr;
  prefetch_ends(copy.bytes);
  std::uint64_t hash = first_hash(copy);
  std::uint64_t address = copy.program_counter;
  for (std::size_t offset = 0; const std::uint32_t step = steps_[step_slot(address)];) {
    offset += step;
    if (offset > copy.bytes.size()) return nullptr;
    address = return_address_below(copy.bytes, offset);
    hash = next_hash(hash, address, offset);
  }
  const auto known = stacks_.find(hash);
  return known != stacks_.end() ? known->second : nullptr;
}

void KnownStacks::learn(const Copy& copy, std::uint64_t position,
                        const std::shared_ptr<HeapStack>& stack) {
  constexpr std::uint64_t kPage = 4096;
  const Frames& unwound = stack->frames;
  if (position < valid_from_ || unwound.end != StackEnd::kWhole || !unwound.names.empty()) return;
  if (stacks_.size() == kMostKnownStacks) stacks_.clear();
  steps_.resize(1 << kStepBits);
  std::uint64_t hash = first_hash(copy);
  std::uint64_t address = copy.program_counter;
  std::size_t offset = 0;
  for (const Frame& frame : unwound.frames) {
    if (frame.stack_offset < offset + sizeof address || frame.stack_offset > copy.bytes.size())
      return;
    steps_[step_slot(address)] = frame.stack_offset - offset;
    offset = frame.stack_offset;
    address = return_address_below(copy.bytes, offset);
    // A signal's frame, and every frame of other machines, has it elsewhere.
    if ((address - 1 - frame.address) % kPage != 0) return;
    hash = next_hash(hash, address, offset);
  }
  steps_[step_slot(address)] = 0;
  stacks_[hash] = stack;
}

void KnownStacks::forget(std::uint64_t position) {
  stacks_.clear();
  valid_from_ = position;
}

}  // namespace oprof
