// The set of the blocks whose frees the recorder must be told of.
#pragma once

#include <cstdint>

namespace oprof::opheap {

// How many blocks of the set have each hash. Most frees need no more than one look here.
[[gnu::visibility("hidden")]] extern std::uint16_t sampled_by_hash[1 << 16];

// Neighbouring blocks get neighbouring counters, which share a cache line.
inline std::uint16_t& counter_of(std::uintptr_t address) {
  return sampled_by_hash[static_cast<std::uint16_t>((address ^ address >> 16) >> 4)];
}
inline bool may_be_sampled(const void* block) {
  return __atomic_load_n(&counter_of(reinterpret_cast<std::uintptr_t>(block)), __ATOMIC_RELAXED);
}

void suspect_every_block();
// False if there is no memory for it.
bool add_sampled(std::uintptr_t address);
// False if it was not there.
bool remove_sampled(std::uintptr_t address);

}  // namespace oprof::opheap
