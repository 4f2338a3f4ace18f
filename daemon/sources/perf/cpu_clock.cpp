#include "daemon/sources/perf/cpu_clock.h"

#include <algorithm>

#include "events/machine.h"

namespace oprof {
namespace {

// A command may be over in a fraction of a second, and gets the default rate. The whole system is
// recorded for long, and a timer also wakes its idle CPUs.
constexpr std::uint32_t kSystemClockHz = 249;

}  // namespace

std::optional<ResolvedEvent> cpu_clock_for(const std::vector<ResolvedEvent>& events,
                                           Target::Kind target, bool traced) {
  const std::uint32_t most = target == Target::Kind::kSystem ? kSystemClockHz : kDefaultRateHz;
  std::uint32_t rate = traced ? most : 0;  // No faster than the events, whose rate bounds the cost.
  for (const ResolvedEvent& resolved : events) {
    const Event& event = resolved.event;
    if (event.kind == EventKind::kTimer) return std::nullopt;
    if (event.frequency_hz != 0) {
      rate = std::max(rate, std::min(event.frequency_hz, most));
    } else if (event.kind == EventKind::kHardware) {
      rate = most;
    }
  }
  if (rate == 0) return std::nullopt;
  rate = std::min<Nanoseconds>(rate, kSecond / Machine().shortest_timer_period);
  perf_event_attr attr{};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_CPU_CLOCK;
  attr.freq = 1;
  attr.sample_freq = rate;
  return ResolvedEvent{.event = {.name = "CPU_CLOCK",
                                 .description = "CPU time in nanoseconds, by timer interrupt",
                                 .kind = EventKind::kCpuClock,
                                 .frequency_hz = rate},
                       .encodings = {{.attr = attr}}};
}

}  // namespace oprof
