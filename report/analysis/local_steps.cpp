#include "report/analysis/local_steps.h"

#include <algorithm>
#include <ctime>
#include <numeric>

#include "libop/model/slice.h"

namespace oprof {
namespace {

WallTime end_of_local_step(WallTime time, Nanoseconds step) {
  const Nanoseconds offset = zone_offset(time);
  const WallTime local_begin = round_down(time + offset, step);
  const WallTime end = local_begin + step - offset;
  if (zone_offset(end) == offset) return end;
  std::int64_t before = time / kSecond;
  std::int64_t after = end / kSecond;
  while (after - before > 1) {
    const std::int64_t middle = std::midpoint(before, after);
    (zone_offset(middle * kSecond) == offset ? before : after) = middle;
  }
  const WallTime change = after * kSecond;
  const bool goes_on =
      step > kHour && round_down(change + zone_offset(change), step) == local_begin;
  return goes_on ? end_of_local_step(change, step) : change;
}

}  // namespace

Nanoseconds zone_offset(WallTime time) {
  const std::time_t seconds = time / kSecond;
  std::tm local{};
  ::localtime_r(&seconds, &local);
  return local.tm_gmtoff * kSecond;
}

TimeRange local_step(WallTime time, Nanoseconds step) {
  // No step is three times its usual length, so this starts before the one that holds `time`.
  TimeRange range{.end = time - 3 * std::min(step, time / 3)};
  while (range.end <= time) range = {range.end, end_of_local_step(range.end, step)};
  return range;
}

Nanoseconds round_step(TimeRange time, std::int64_t most) {
  for (const Nanoseconds step :
       {kTick, 2 * kTick, 5 * kTick, kSecond, 2 * kSecond, 5 * kSecond, 10 * kSecond, 30 * kSecond,
        kMinute, 2 * kMinute, 5 * kMinute, 10 * kMinute, 30 * kMinute, kHour, 2 * kHour, 6 * kHour,
        12 * kHour}) {
    if (time.length() / step < most) return step;
  }
  return kDay;
}

}  // namespace oprof
