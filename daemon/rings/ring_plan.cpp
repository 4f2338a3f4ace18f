#include "daemon/rings/ring_plan.h"

#include <algorithm>
#include <bit>
#include <utility>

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

constexpr std::uint64_t kUsualStack = 8 * kKiB;  // The part in use, on average.
constexpr Nanoseconds kCalmBeforeShrinking = kMinute;

// All CPUs share `all`, within those bounds for each.
std::uint64_t share_of(std::uint64_t all, std::size_t cpus, std::uint64_t least,
                       std::uint64_t most) {
  return std::clamp(std::bit_floor(all / std::max<std::size_t>(cpus, 1)), least, most);
}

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

  plan.most_ring_bytes = plan.ring_bytes;
  if (demand.by_hook) {
    const auto usual = static_cast<std::uint64_t>(rate * kWantedSeconds * kUsualStack);
    const std::uint64_t least = share_of(64 * kMiB, demand.cpus, 512 * kKiB, kMiB);
    plan.ring_bytes = std::min(plan.ring_bytes, std::max(least, std::bit_ceil(usual)));
    plan.stack_copy = 0;
    return plan;
  }

  const double least_samples = std::max(rate * kLeastSeconds, demand.bursts ? 256.0 : 16.0);
  const auto room = static_cast<std::uint32_t>(plan.ring_bytes / least_samples);
  if (room < plan.stack_copy) {
    plan.stack_copy = std::max(kSmallestCopy, room / kSmallestCopy * kSmallestCopy);
    plan.copy_was_cut = true;
  }
  return plan;
}

// A process takes about 1 KiB of records.
std::uint64_t task_ring_bytes(std::size_t cpus) {
  return share_of(32 * kMiB, cpus, 256 * kKiB, 512 * kKiB);
}

// As many threads as end before a CPU's ring of task records wakes us. Not all CPUs are that busy.
std::uint64_t exit_ring_bytes(std::size_t cpus) {
  return std::min(std::bit_ceil(cpus) * 128 * kKiB, 4 * kMiB);
}

void RingSizer::observe(const Pass& pass) {
  std::uint64_t needed = least_;
  bytes_ += pass.bytes;
  samples_ += pass.samples;
  if (bytes_ >= least_) {
    const std::uint64_t mean =
        std::exchange(bytes_, 0) / std::max<std::uint64_t>(std::exchange(samples_, 0), 1);
    // A ring is drained early as it fills, so only stacks of several times the usual need more.
    if (mean > 3 * kUsualStack) needed = least_ * (mean / (2 * kUsualStack) + 1);
  }
  if (pass.cut_stack != 0) needed = std::max(2 * wanted_, 16 * pass.cut_stack);
  needed = std::min(std::bit_ceil(needed), most_);
  if (needed < wanted_ && pass.time - needed_at_ < kCalmBeforeShrinking) return;
  wanted_ = std::max(needed, wanted_ / 2);
  needed_at_ = pass.time;
}

}  // namespace oprof
