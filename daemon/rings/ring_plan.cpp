#include "daemon/rings/ring_plan.h"

#include <algorithm>
#include <bit>

namespace oprof {
namespace {

constexpr std::uint64_t kKiB = 1024;
constexpr std::uint64_t kMiB = 1024 * kKiB;
constexpr std::uint64_t kDefaultBudget = 512 * kMiB;
constexpr std::uint64_t kSmallestRing = 64 * kKiB;
constexpr std::uint64_t kLargestRing = 32 * kMiB;
constexpr std::uint64_t kFlatSampleBytes = 64;
constexpr std::uint32_t kSmallestCopy = 4 * kKiB;
// A burst can be a sample every microsecond, and the ring must last until the reader wakes.
constexpr std::uint32_t kCopyInBursts = 32 * kKiB;
constexpr std::uint64_t kFlatRingInBursts = 8 * kMiB;

// How long the reader may be kept away. Flat samples are small enough to be generous with.
constexpr double kWantedSecondsFlat = 4;
constexpr double kWantedSeconds = 0.25;
constexpr double kLeastSeconds = 0.03;

}  // namespace

RingPlan plan_rings(const RingDemand& demand) {
  RingPlan plan;
  const double rate = std::clamp(demand.samples_per_second, 1.0, 1e6);
  std::uint64_t wanted = 0;
  if (demand.stack_copies) {
    plan.stack_copy = demand.bursts ? kCopyInBursts : kLargestStackCopy;
    wanted = demand.bursts
                 ? kLargestRing
                 : std::max(4 * kMiB,
                            static_cast<std::uint64_t>(rate * kWantedSeconds * plan.stack_copy));
  } else {
    wanted = std::max(demand.bursts ? kFlatRingInBursts : kSmallestRing,
                      static_cast<std::uint64_t>(rate * kWantedSecondsFlat * kFlatSampleBytes));
  }
  const std::uint64_t share =
      (demand.budget != 0 ? demand.budget : kDefaultBudget) / std::max(demand.cpus, 1U);
  plan.ring_bytes = std::clamp(std::min(std::bit_ceil(wanted), std::bit_floor(share)),
                               kSmallestRing, kLargestRing);

  const double least_samples = std::max(rate * kLeastSeconds, demand.bursts ? 256.0 : 16.0);
  const auto room = static_cast<std::uint32_t>(plan.ring_bytes / least_samples);
  if (room < plan.stack_copy) {
    plan.stack_copy = std::max(kSmallestCopy, room / kSmallestCopy * kSmallestCopy);
    plan.copy_was_cut = true;
  }
  return plan;
}

}  // namespace oprof
