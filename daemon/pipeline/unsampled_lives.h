#pragma once

#include <cstdint>
#include <unordered_map>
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
  std::unordered_map<std::uint32_t, TimeRange> lives_;
};

}  // namespace oprof
