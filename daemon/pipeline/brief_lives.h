#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/rings/records.h"

namespace oprof {

// Finds the processes that begin and end within one batch, with no thread and no child.
class BriefLives {
 public:
  // `records` are in order of time.
  void find_in(const std::vector<RecordRef>& records, Nanoseconds horizon);

  // Then /proc has nothing to say of it.
  [[nodiscard]] bool is_over(std::uint32_t pid, Nanoseconds time) const;
  // Which of its mappings are of use. At 99 Hz, most of a shell script's processes have no sample.
  // One may yet come from a process's last moments in the kernel, and that needs its program.
  enum class Wanted : std::uint8_t { kAll, kProgram, kNone };
  [[nodiscard]] Wanted mappings_wanted(std::uint32_t pid, Nanoseconds time) const;

 private:
  struct Life {
    std::uint32_t pid = 0;
    bool sampled = false;
    Nanoseconds begin = 0;
    Nanoseconds end = 0;
  };
  static constexpr std::size_t kLives = 512;

  void forget_all();
  Life& life_of(std::uint32_t pid) { return lives_[pid % kLives]; }

  // A life that loses its place to another is followed in full, which does no harm.
  std::array<Life, kLives> lives_;
  bool any_ = false;
  Nanoseconds horizon_ = 0;
};

}  // namespace oprof
