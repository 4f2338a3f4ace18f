#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "libop/base/byte_reader.h"

namespace oprof {

// Reads one perf ring in place, a pass at a time. Use from one thread only.
//
// It borrows its memory, so a test can play the kernel with a plain buffer.
class RingReader {
 public:
  // The size of `data` is a power of two.
  RingReader(perf_event_mmap_page& control, Bytes data);
  RingReader(const RingReader&) = delete;  // Two readers would fight over the tail.
  RingReader& operator=(const RingReader&) = delete;

  // Sees what the kernel has written so far, and says how many bytes wait.
  std::size_t begin_pass();
  // The next record of this pass, or an empty span. It stays valid until end_pass().
  [[nodiscard]] Bytes peek();
  void pop(Bytes record);
  // Lets the kernel overwrite what was popped. Says how full the ring was just before.
  std::size_t end_pass();

  [[nodiscard]] bool has_unread() const;
  [[nodiscard]] std::size_t capacity() const { return data_.size(); }
  // Times that a header made no sense, and the rest of the pass was given up.
  [[nodiscard]] std::uint64_t take_corruptions();

 private:
  perf_event_mmap_page& control_;
  Bytes data_;
  std::uint64_t tail_;
  std::uint64_t position_;
  std::uint64_t head_;
  std::uint64_t corruptions_ = 0;
  std::vector<std::byte> stitched_;  // A pass is one lap at most, so only one record can wrap.
};

}  // namespace oprof
