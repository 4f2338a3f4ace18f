// How large the rings are, and how much of the stack a sample copies.
#pragma once

#include <cstdint>

#include "libop/base/time.h"

namespace oprof {

// A record's size has 16 bits. The kernel trims the copy to leave room for the rest.
inline constexpr std::uint32_t kLargestStackCopy = 65528;

struct RingDemand {
  std::uint32_t cpus = 1;
  double samples_per_second = 0;  // On one busy CPU, of the events whose rate is known.
  bool bursts = false;            // Some event fires as often as programs make it.
  bool stack_copies = false;
  bool by_hook = false;      // BPF makes those copies, of only the part that is in use.
  std::uint64_t budget = 0;  // For all CPUs' sample rings; 0 to choose.
};

struct RingPlan {
  std::uint64_t ring_bytes = 0;       // For each CPU; a power of two.
  std::uint64_t most_ring_bytes = 0;  // What one may grow to, where stacks are deep.
  std::uint32_t stack_copy = 0;       // The kernel's.
  bool copy_was_cut = false;          // To fit the budget.
};

RingPlan plan_rings(const RingDemand& demand);

// The size of one CPU's ring of task records, for a privileged recorder.
std::uint64_t task_ring_bytes(std::size_t cpus);
std::uint64_t exit_ring_bytes(std::size_t cpus);  // All share one.

// Chooses the size of one CPU's ring, by the stacks that pass through it.
class RingSizer {
 public:
  RingSizer(std::uint64_t least, std::uint64_t most) : least_(least), most_(most), wanted_(least) {}

  struct Pass {
    Nanoseconds time = 0;
    std::uint64_t bytes = 0;
    std::uint64_t samples = 0;
    std::uint64_t cut_stack = 0;  // The size of one that had no room.
  };
  void observe(const Pass& pass);
  [[nodiscard]] std::uint64_t wanted() const { return wanted_; }

 private:
  std::uint64_t least_;
  std::uint64_t most_;
  std::uint64_t wanted_;
  Nanoseconds needed_at_ = 0;  // When that size last was.
  std::uint64_t bytes_ = 0;    // Since the stacks' mean size was last taken.
  std::uint64_t samples_ = 0;
};

}  // namespace oprof
