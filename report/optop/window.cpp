#include "report/optop/window.h"

#include <algorithm>
#include <array>

#include "libop/model/slice.h"

namespace oprof::top {
namespace {

constexpr std::array kLengths = {kTick,        5 * kTick,    kSecond, 2 * kSecond, 5 * kSecond,
                                 10 * kSecond, 30 * kSecond, kMinute, 5 * kMinute, 15 * kMinute,
                                 kHour,        6 * kHour,    kDay};

WallTime end_of_tick(WallTime time) { return round_down(time + kTick - 1, kTick); }

}  // namespace

TimeRange Window::within(TimeRange stored) const {
  const WallTime last = end.value_or(end_of_tick(stored.end));
  const WallTime first = round_down(stored.begin, kTick);
  return {whole ? first : std::max(first, last - length), last};
}

void Window::step_back(TimeRange shown, TimeRange stored) {
  const WallTime earliest = std::min(round_down(stored.begin, kTick) + length, shown.end);
  end = whole ? shown.end : std::max(earliest, end.value_or(shown.end) - length);
  whole = false;
}

void Window::step_forward(TimeRange shown, TimeRange stored) {
  end = (whole ? shown.begin : end.value_or(shown.end)) + length;
  if (*end >= stored.end) end.reset();
  whole = false;
}

void Window::lengthen() {
  const auto* next = std::ranges::upper_bound(kLengths, length);
  if (!whole && next != kLengths.end()) length = *next;
}

void Window::shorten() {
  const auto* same = std::ranges::lower_bound(kLengths, length);
  if (!whole && same != kLengths.begin()) length = *(same - 1);
  whole = false;
}

}  // namespace oprof::top
