#include "daemon/rings/clock.h"

#include <sys/timerfd.h>

#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr Nanoseconds kSmallestStep = 20 * kMillisecond;

Nanoseconds time_namespace_shift() {
  const std::string offsets = try_read_file("/proc/self/timens_offsets").value_or("");
  const std::vector<std::string_view> words = split_words(offsets);
  if (words.size() < 3 || words[0] != "monotonic") return 0;
  return std::strtoll(words[1].data(), nullptr, 10) * kSecond +
         std::strtoll(words[2].data(), nullptr, 10);
}

WallTime measure_offset() {
  for (;;) {
    const Nanoseconds before = record_clock_now();
    const WallTime wall = wall_now();
    if (record_clock_now() - before < kMillisecond) return wall - before;
  }
}

}  // namespace

Nanoseconds record_clock_now() {
  static const Nanoseconds kShift = time_namespace_shift();
  return monotonic_now() - kShift;
}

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
