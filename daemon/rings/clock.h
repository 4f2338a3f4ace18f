#pragma once

#include <optional>

#include "libop/base/time.h"
#include "libop/base/unique_fd.h"

namespace oprof {

// Relates records' clock to the wall clock. They part when the time is set, and during a suspend.
class ClockAnchor {
 public:
  ClockAnchor();

  [[nodiscard]] WallTime offset() const { return offset_; }
  // The offset that holds now, if it is no longer offset().
  [[nodiscard]] std::optional<WallTime> find_step() const;
  // Readable after a step, until acknowledge().
  [[nodiscard]] int fd() const { return alarm_.get(); }
  void acknowledge();
  void move_to(WallTime offset) { offset_ = offset; }

 private:
  UniqueFd alarm_;
  WallTime offset_ = 0;
};

}  // namespace oprof
