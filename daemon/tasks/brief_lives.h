#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "daemon/rings/records.h"
#include "daemon/tasks/exit_accounting.h"

namespace oprof {

// A task that has been reaped has no ids, but runs on for some microseconds.
inline constexpr Nanoseconds kLongestAfterlife = 50 * kMillisecond;

// The accounts that were read before a batch's horizon was chosen.
struct BatchAccounts {
  std::span<const ThreadAccount> all;
  bool may_be_corrected = false;  // In a later batch, unless they are final.
};

// What the rings held from before `horizon`.
struct RecordBatch {
  std::span<const RecordRef> records;  // In order of time.
  Nanoseconds horizon = 0;
  BatchAccounts accounts;
  bool has_all_samples = true;  // A wait may be told of long after its process ended.
};

// Finds the processes that begin and end within one batch, with no thread and no child.
class BriefLives {
 public:
  struct Life {
    std::uint32_t pid = 0;
    bool finished = false;  // No later batch has a sample of it, or an account.
    bool execs = false;
    Nanoseconds begin = 0;
    Nanoseconds end = 0;
    Nanoseconds last_sample = 0;
    std::optional<std::uint32_t> record;  // For the caller.

    // At 99 Hz, most of a shell script's processes have no sample at all.
    [[nodiscard]] bool is_past_its_samples(Nanoseconds time) const {
      return finished && time > last_sample;
    }
  };

  void find_in(const RecordBatch& batch);
  void forget_all();
  // Null for any other process, and for an earlier one with the same pid.
  Life* find(std::uint32_t pid, Nanoseconds time) {
    Life& life = life_of(pid);
    return any_ && life.pid == pid && life.begin <= time && life.end != 0 ? &life : nullptr;
  }

 private:
  static constexpr std::size_t kLives = 512;

  void mark_finished(const RecordBatch& batch);
  Life& life_of(std::uint32_t pid) { return lives_[pid % kLives]; }

  // A life that loses its place to another is followed in full, which does no harm.
  std::array<Life, kLives> lives_;
  bool any_ = false;
};

}  // namespace oprof
