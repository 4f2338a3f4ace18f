// How large the rings are, and how much of the stack a sample copies.
#pragma once

#include <cstdint>

namespace oprof {

// A record's size has 16 bits. The kernel trims the copy to leave room for the rest.
inline constexpr std::uint32_t kLargestStackCopy = 65528;

struct RingDemand {
  std::uint32_t cpus = 1;
  double samples_per_second = 0;  // On one busy CPU, of the events whose rate is known.
  bool bursts = false;            // Some event fires as often as programs make it.
  bool stack_copies = false;
  std::uint64_t budget = 0;  // For all CPUs' sample rings; 0 to choose.
};

struct RingPlan {
  std::uint64_t ring_bytes = 0;  // For each CPU; a power of two.
  std::uint32_t stack_copy = 0;
  bool copy_was_cut = false;  // To fit the budget.
};

RingPlan plan_rings(const RingDemand& demand);

}  // namespace oprof
