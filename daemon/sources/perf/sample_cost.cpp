#include "daemon/sources/perf/sample_cost.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "daemon/rings/ring_plan.h"
#include "daemon/sources/perf/channels.h"
#include "events/open.h"

namespace oprof {
namespace {

constexpr std::size_t kSamplesTimed = 7;
constexpr double kLowestTrialRate = 1000;
constexpr double kHighestTrialRate = 10'000;
constexpr std::uint64_t kCyclesPerNanosecond = 3;  // Roughly.
constexpr std::size_t kTrialRingBytes = 128 << 10;
constexpr Nanoseconds kLongestTrial = 20 * kMillisecond;
constexpr Nanoseconds kLongestTurn = 200 * kMicrosecond;  // A longer one was another thread's time.

void discard_records(RingReader& reader) {
  reader.begin_pass();
  for (Bytes record = reader.peek(); !record.empty(); record = reader.peek()) reader.pop(record);
  reader.end_pass();
}

// How much longer each turn of `work` took that had a sample, than the last one without.
[[gnu::noinline]] std::vector<Nanoseconds> time_samples(RingReader& reader,
                                                        const std::function<void()>& work) {
  // For a stack to copy that is as deep as the average one in real programs.
  std::array<volatile char, 5000> ballast;
  for (volatile char& byte : ballast) byte = 0;
  std::vector<Nanoseconds> costs;
  std::optional<Nanoseconds> plain_turn;
  Nanoseconds began = monotonic_now();
  for (Nanoseconds spent = 0; spent < kLongestTrial && costs.size() < kSamplesTimed;) {
    work();
    // Turns overlap by the look at the ring, so that no interrupt can fall between two.
    const Nanoseconds looked = monotonic_now();
    const bool sampled = reader.has_unread();
    const Nanoseconds turn = monotonic_now() - began;
    spent += std::min(looked - std::exchange(began, looked), kLongestTurn);
    if (!sampled) {
      plain_turn = std::min(turn, plain_turn.value_or(turn));
      continue;
    }
    if (plain_turn) costs.push_back(turn - *plain_turn);
    plain_turn.reset();
    began = monotonic_now();
    discard_records(reader);
  }
  return costs;
}

// Of an event whose samples hold what those of `attr` do.
std::optional<Nanoseconds> median_cost(perf_event_attr attr, std::uint32_t type,
                                       std::uint64_t config, std::uint64_t period,
                                       const std::function<void()>& work) {
  attr.type = type;
  attr.config = config;
  attr.sample_period = period;
  attr.config1 = attr.config2 = 0;
  attr.freq = attr.precise_ip = attr.exclude_user = 0;
  if (attr.sample_regs_user != 0 && attr.sample_stack_user == 0) {  // In the place of the hook's.
    attr.sample_type |= PERF_SAMPLE_STACK_USER;
    attr.sample_stack_user = kLargestStackCopy;
  }
  UniqueFd event = try_open_event(attr, {.pid = 0});
  if (!event) return std::nullopt;
  try {
    Ring ring(std::move(event), kTrialRingBytes);
    ioctl(ring.fd(), PERF_EVENT_IOC_ENABLE, 0);
    std::vector<Nanoseconds> costs = time_samples(ring.reader(), work);
    if (costs.empty()) return std::nullopt;
    std::ranges::sort(costs);
    return std::max<Nanoseconds>(costs[costs.size() / 2], 1);
  } catch (const RingTooLarge&) {
    return std::nullopt;
  }
}

// A page fault is the one hit that any thread can cause. Every fourth is sampled.
std::optional<Nanoseconds> cost_of_hit(perf_event_attr attr) {
  const auto size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* page = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return std::nullopt;
  const std::shared_ptr<void> unmap(page, [size](void* memory) { munmap(memory, size); });
  attr.sample_type &= ~std::uint64_t{PERF_SAMPLE_PERIOD};  // Or it would sample every one.
  return median_cost(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 4, [&] {
    [[maybe_unused]] const char byte = *static_cast<volatile char*>(page);
    madvise(page, size, MADV_DONTNEED);
  });
}

}  // namespace

std::optional<Nanoseconds> measure_sample_cost(const Channel& channel, bool may_be_slowed) {
  const perf_event_attr& attr = channel.resolved.encodings[0].attr;
  if (channel.resolved.event.counts_hits()) return cost_of_hit(attr);
  const double rate = may_be_slowed ? 0 : known_rate(channel.resolved.event);
  const auto period =
      static_cast<std::uint64_t>(kSecond / std::clamp(rate, kLowestTrialRate, kHighestTrialRate));
  // Cycles stand for every counter. Where they count nothing, a timer's interrupt is the nearest.
  if (channel.resolved.event.kind == EventKind::kHardware) {
    const std::optional<Nanoseconds> cost = median_cost(
        attr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, period * kCyclesPerNanosecond, [] {});
    if (cost) return cost;
  }
  return median_cost(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, period, [] {});
}

}  // namespace oprof
