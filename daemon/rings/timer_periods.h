// A timer whose period is a simple fraction or multiple of a program's own meets the program at the
// same few points every time: at 1000 Hz, it may never see the first fifth of a millisecond.
//
// The kernel cannot vary a timer's period, and inherited timers are out of our reach. So several
// run in its place, at periods that keep step with nothing round.
#pragma once

#include <cstdint>
#include <vector>

namespace oprof {

// In nanoseconds. Together they fire once in `period` on average, which each sample then weighs.
std::vector<std::uint64_t> timer_periods(std::uint64_t period, bool inherited);

}  // namespace oprof
