#include "daemon/rings/clock.h"

#include <sys/timerfd.h>

#include <cstdlib>
#include <limits>

namespace oprof {
namespace {

constexpr Nanoseconds kSmallestStep = 20 * kMillisecond;

WallTime measure_offset() {
  for (;;) {
    const Nanoseconds before = monotonic_now();
    const WallTime wall = wall_now();
    if (monotonic_now() - before < kMillisecond) return wall - before;
  }
}

}  // namespace

ClockAnchor::ClockAnchor()
    : alarm_(timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK)),
      offset_(measure_offset()) {
  acknowledge();
}

// Setting the timer anew also clears the news that it was cancelled.
void ClockAnchor::acknowledge() {
  const itimerspec never{.it_value = {.tv_sec = std::numeric_limits<time_t>::max()}};
  timerfd_settime(fd(), TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, nullptr);
}

std::optional<WallTime> ClockAnchor::find_step() const {
  const WallTime offset = measure_offset();
  if (std::abs(offset - offset_) < kSmallestStep) return std::nullopt;
  return offset;
}

}  // namespace oprof
