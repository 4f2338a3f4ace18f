#pragma once

#include <optional>

#include "libop/base/time.h"

namespace oprof::top {

// Which stretch of the stored time is shown, and the keys that move it.
struct Window {
  Nanoseconds length = 5 * kSecond;
  bool whole = false;           // All that is stored, whatever `length`.
  std::optional<WallTime> end;  // Nothing follows the newest samples.

  [[nodiscard]] TimeRange within(TimeRange stored) const;

  // `shown` is what within() gave last. From the whole, back starts at the end and forward at the
  // beginning. Going forward past the end follows the newest samples again.
  void step_back(TimeRange shown, TimeRange stored);
  void step_forward(TimeRange shown, TimeRange stored);
  void lengthen();
  void shorten();

  bool operator==(const Window&) const = default;
};

}  // namespace oprof::top
