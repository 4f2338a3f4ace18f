// A timer whose period is a simple fraction or multiple of a program's own meets the program at the
// same few points every time: at 1000 Hz, it may never see the first fifth of a millisecond.
//
// The kernel cannot vary a timer's period, and inherited timers are out of our reach. So two run in
// its place, at periods that keep step with nothing round. One is a few percent slower than asked,
// and the other takes those few percent of the samples.
#pragma once

#include <array>
#include <cstdint>

namespace oprof {

// In nanoseconds. Together they fire once in `period` on average, which each sample then weighs.
std::array<std::uint64_t, 2> timer_periods(std::uint64_t period);

}  // namespace oprof
