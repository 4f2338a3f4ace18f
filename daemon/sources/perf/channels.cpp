#include "daemon/sources/perf/channels.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/unwind/unwinder.h"

namespace oprof {
namespace {

// An inherited event restarts its period in each child, and so misses short ones: use it only
// where there is no choice, or where every hit counts and others' hits would crowd the ring.
bool should_inherit(const ResolvedEvent& asked, const ChannelOptions& options) {
  if (options.target == Target::Kind::kSystem || !asked.encodings[0].can_be_inherited()) {
    return false;
  }
  if (!options.privileged) return true;
  if (asked.encodings[0].attr.type == PERF_TYPE_BREAKPOINT) return true;
  return options.target == Target::Kind::kCommand && asked.event.counts_hits() &&
         asked.event.count <= 1;
}

void ask_for_stacks(perf_event_attr& attr, const ChannelOptions& options) {
  attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
  attr.exclude_callchain_kernel = !options.sees_kernel;
  if (options.stack_copy == 0 && !options.copies_by_hook) return;
  attr.sample_type |= PERF_SAMPLE_REGS_USER;
  if (options.stack_copy != 0) attr.sample_type |= PERF_SAMPLE_STACK_USER;
  attr.sample_regs_user = user_register_mask();
  // The kernel trims a copy to fit a record's 16 bits of size, and only then adds the interrupted
  // registers: that size would overflow. The hook copies a deeper stack anyway.
  constexpr std::uint32_t kNeverTrimmedCopy = 60 << 10;
  attr.sample_stack_user = options.sample_interrupts
                               ? std::min(options.stack_copy, kNeverTrimmedCopy)
                               : options.stack_copy;
  attr.exclude_callchain_user = 1;
}

// The kernel's exclude_idle would drop them with the idle loop. The stack pointer tells which is
// which.
void ask_for_interrupts(perf_event_attr& attr) {
  attr.exclude_idle = 0;
  attr.sample_type |= PERF_SAMPLE_REGS_INTR;
  attr.sample_regs_intr = std::uint64_t{1} << kStackPointerBit;
}

// Hits come in a program's own order. A count that shares a factor with the hits of one turn of a
// loop samples the same few of them in each turn, so it gets no small factor.
std::uint64_t count_out_of_step(std::uint64_t least) {
  constexpr std::uint64_t kPrimesBelow11 = 2ULL * 3 * 5 * 7;
  std::uint64_t count = least;
  while (std::gcd(count, kPrimesBelow11) != 1) ++count;
  return count;
}

// The recorder faults as it stores a stack, so on the whole system each sample would cause more.
bool feeds_itself(const perf_event_attr& attr, const ChannelOptions& options) {
  return options.target == Target::Kind::kSystem && options.stack_depth != 0 &&
         attr.type == PERF_TYPE_SOFTWARE &&
         (attr.config == PERF_COUNT_SW_PAGE_FAULTS || attr.config == PERF_COUNT_SW_PAGE_FAULTS_MIN);
}

void complete_attr(perf_event_attr& attr, const Event& event, const ChannelOptions& options) {
  prepare_for_ring(attr);
  attr.sample_type |= PERF_SAMPLE_IP;
  if (event.measures_cpu_time()) {
    // Its samples state no period, and so weigh this one, whichever of its two timers took them.
    if (attr.freq) attr.sample_period = kSecond / attr.sample_freq;
    attr.freq = 0;
    attr.exclude_idle = !options.sample_idle;
  } else if (starts_with_every_hit(event)) {
    constexpr std::uint32_t kSecondsInBurst = 3;  // Of samples at the rate.
    attr.freq = 0;
    attr.sample_period = count_out_of_step(feeds_itself(attr, options) ? 2 : 1);
    attr.wakeup_events = kSecondsInBurst * event.frequency_hz;
  } else if (!event.counts_hits()) {
    attr.sample_type |= PERF_SAMPLE_PERIOD;
  }
  if (!options.sees_kernel) attr.exclude_kernel = attr.exclude_hv = 1;
  if (options.cgroup_ids) attr.sample_type |= PERF_SAMPLE_CGROUP;
  if (event.stack_depth != 0) ask_for_stacks(attr, options);
}

}  // namespace

Channel make_channel(const ResolvedEvent& asked, const ChannelOptions& options) {
  Channel channel{.resolved = asked, .inherited = should_inherit(asked, options)};
  Event& event = channel.resolved.event;
  event.stack_depth = event.kind == EventKind::kCpuClock ? 0 : options.stack_depth;
  if (!options.sees_kernel && event.kernel) {
    if (!event.user) {
      throw Error("cannot sample " + event.name + " in the kernel without privilege",
                  "run as root, or have root run: sysctl kernel.perf_event_paranoid=1");
    }
    event.kernel = false;
  }
  channel.keeps_only_interrupts = options.sample_interrupts && event.kernel &&
                                  (event.measures_cpu_time() || event.kind == EventKind::kHardware);
  for (Encoding& encoding : channel.resolved.encodings) {
    complete_attr(encoding.attr, event, options);
    if (channel.keeps_only_interrupts) ask_for_interrupts(encoding.attr);
  }
  return channel;
}

double known_rate(const Event& event) {
  if (event.frequency_hz != 0) return event.frequency_hz;
  if (event.kind != EventKind::kTimer || event.count == 0) return 0;
  return static_cast<double>(kSecond) / static_cast<double>(event.count);
}

bool starts_with_every_hit(const Event& event) {
  return event.counts_hits() && event.frequency_hz != 0;
}

std::uint64_t slowed_period(const Event& event, const perf_event_attr& attr, double slowdown) {
  const auto value = static_cast<double>(attr.sample_period);
  if (slowdown <= 1) return attr.sample_period;
  const double slowed = attr.freq ? value / slowdown : std::min(value * slowdown, 0x1p62);
  const auto period = static_cast<std::uint64_t>(std::max(1.0, std::round(slowed)));
  const bool is_raised_count = event.counts_hits() && period > attr.sample_period;
  return is_raised_count ? count_out_of_step(period) : period;
}

Multiplexing compare_counter_times(const std::map<int, CounterTimes>& before,
                                   const std::map<int, CounterTimes>& after) {
  Multiplexing result;
  double all_enabled = 0;
  double all_running = 0;
  for (const auto& [cpu, times] : after) {
    const auto known = before.find(cpu);
    // An event that was opened anew counts from zero.
    const bool continues = known != before.end() && known->second.enabled <= times.enabled &&
                           known->second.running <= times.running;
    const CounterTimes base = continues ? known->second : CounterTimes{};
    const auto enabled = static_cast<double>(times.enabled - base.enabled);
    const auto running = std::min(enabled, static_cast<double>(times.running - base.running));
    all_enabled += enabled;
    all_running += running;
    // The two times may be read one after the other. A counter's turn takes a millisecond or more.
    const bool was_off = enabled - running > std::max<double>(0.001 * enabled, kMillisecond);
    if (running > 0 && was_off) result.scales[cpu] = enabled / running;
  }
  // Counters take turns of a few milliseconds, so a shorter time says nothing.
  if (all_enabled > 50 * kMillisecond) result.share_running = all_running / all_enabled;
  return result;
}

}  // namespace oprof
