// A counter's samples say nothing of time: the kernel steers its period to the rate asked for,
// however little the program runs. So where no timer was asked for, a timer without stacks runs
// beside the events, and reports take CPU time from that.
#pragma once

#include <optional>
#include <vector>

#include "daemon/sources/source.h"
#include "events/resolve.h"

namespace oprof {

// None if there is a timer, or only waits and events that count hits. Those never stood for time,
// and a probe on timers or interrupts would count the clock's own. A trace always has CPU samples.
std::optional<ResolvedEvent> cpu_clock_for(const std::vector<ResolvedEvent>& events,
                                           Target::Kind target, bool traced = false);

}  // namespace oprof
