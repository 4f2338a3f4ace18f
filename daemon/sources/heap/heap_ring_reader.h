#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "daemon/recorder/batch.h"
#include "libopheap/protocol.h"

namespace oprof {

// Reads one process's ring into its HeapLog, with a Sample for each allocation's stack.
//
// The process can write anything there at any time. So the reader keeps its own position, checks
// its own copy of each record, and leaves in the ring only stack bytes, which may be anything.
// It borrows the memory, so that a test can play the process.
class HeapRingReader {
 public:
  // The script frames of the record with that name, whose stack pointer that is; or null.
  using ScriptFinder = std::function<std::unique_ptr<Capture>(std::uint64_t, std::uint64_t)>;
  struct Pass {
    std::uint32_t stack_depth = 0;
    std::size_t most_records = SIZE_MAX;
    // It takes what is there, around the records that killed threads left unfinished, and closes.
    bool is_last = false;
    bool has_new_code = false;  // Or a new name, by the batch's task records.
    ScriptFinder find_script;
  };

  static bool is_ring_size(std::uint64_t bytes);
  // `memory` has such a size. The log is closed at once if it holds no ring that we can read.
  HeapRingReader(std::span<std::byte> memory, std::shared_ptr<HeapLog> log);

  // Up to the batch's horizon. Says how many bytes it has read.
  std::uint64_t read(Batch& batch, const Pass& pass);
  // Gives the process back the room that no waiting sample needs.
  void release(Nanoseconds now);
  void close();

  [[nodiscard]] HeapLog& log() const { return *log_; }
  [[nodiscard]] Nanoseconds joined_at() const;
  [[nodiscard]] bool runs_scripts() const;
  // Allocations that had known stacks since the last call, and so gave no Sample.
  std::uint64_t take_repeats() { return std::exchange(repeats_, 0); }

 private:
  [[nodiscard]] Nanoseconds own_time(Nanoseconds stated) const;
  void count_losses(Batch& batch);
  void doubt();
  bool take(const HeapRecord& record, const std::byte* place, Batch& batch, const Pass& pass);
  void find_stack(const HeapBlockRecord& block, Bytes stack, Batch& batch, const Pass& pass);

  HeapRing& ring_;
  std::span<const std::byte> records_;
  std::shared_ptr<HeapLog> log_;
  std::uint64_t interval_;
  Nanoseconds clock_shift_;  // Of the process's time namespace.
  std::uint64_t position_ = 0;
  std::uint64_t released_ = 0;
  std::uint64_t repeats_ = 0;
  Nanoseconds time_ = 0;   // Of the last record.
  bool is_stuck_ = false;  // At a record that its thread has not finished.
  std::uint64_t lost_allocations_ = 0;
  std::uint64_t lost_frees_ = 0;
  std::uint64_t doubted_until_ = 0;  // A block from before this position may have lost its free.
};

}  // namespace oprof
