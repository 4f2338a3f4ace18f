#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/rings/records.h"

namespace oprof {

// Finds the processes that begin and end within one batch, with no sample and no child. At 99 Hz
// that is most of a shell script's, and opening their libraries would be most of our work.
class UnsampledLives {
 public:
  // `records` are in order of time.
  void find_in(const std::vector<RecordRef>& records);
  [[nodiscard]] bool covers(std::uint32_t pid, Nanoseconds time) const;

 private:
  struct Life {
    std::uint32_t pid = 0;
    Nanoseconds begin = 0;
    Nanoseconds end = 0;
  };

  Life& life_of(std::uint32_t pid) { return lives_[pid % lives_.size()]; }
  void forget_all();

  // A life that loses its place to another is followed in full, which does no harm.
  std::array<Life, 512> lives_;
  bool any_ = false;
};

}  // namespace oprof
