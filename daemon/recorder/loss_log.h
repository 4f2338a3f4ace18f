#pragma once

#include <vector>

#include "libop/model/slice.h"

namespace oprof {

// Remembers when the open slice's losses happened. Reports take a slice's losses to concern all of
// its time, so a slice is stored in parts, of which only the lossy ones have any.
class LossLog {
 public:
  // `time` is in wall-clock time, and may be a single moment.
  void add(Loss loss, TimeRange time);
  // Splits the slice at the ticks where its losses begin and end, and forgets them.
  // A loss from before or after it counts in its first or last tick.
  std::vector<Slice> split(Slice whole);

 private:
  struct Stretch {
    TimeRange ticks;
    std::vector<Loss> losses;
  };
  static void append(std::vector<Stretch>& stretches, Stretch next);

  std::vector<Stretch> stretches_;
};

}  // namespace oprof
