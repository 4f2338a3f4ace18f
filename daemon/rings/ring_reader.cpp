#include "daemon/rings/ring_reader.h"

#include <atomic>
#include <cstring>
#include <utility>

#include "libop/base/prefetch.h"

namespace oprof {

RingReader::RingReader(perf_event_mmap_page& control, Bytes data)
    : control_(control), data_(data), tail_(control.data_tail), position_(tail_), head_(tail_) {}

std::size_t RingReader::begin_pass() {
  // Acquire: the records below the head are complete.
  head_ = std::atomic_ref(control_.data_head).load(std::memory_order_acquire);
  return head_ - position_;
}

Bytes RingReader::peek() {
  if (position_ == head_) return {};
  const std::size_t at = position_ & (data_.size() - 1);
  perf_event_header header{};
  std::memcpy(&header, &data_[at], sizeof header);
  if (header.size < sizeof header || header.size % 8 != 0 || header.size > head_ - position_ ||
      header.size > data_.size()) {
    position_ = head_;
    ++corruptions_;
    return {};
  }
  if (at + header.size <= data_.size()) return data_.subspan(at, header.size);

  const std::size_t first_part = data_.size() - at;
  stitched_.resize(header.size);
  std::memcpy(stitched_.data(), &data_[at], first_part);
  std::memcpy(stitched_.data() + first_part, data_.data(), header.size - first_part);
  return stitched_;
}

// Samples with stacks are pages apart, where no hardware looks ahead, but are all of one size.
void RingReader::pop(Bytes record) {
  constexpr std::size_t kRecordsAhead = 8;
  constexpr std::size_t kTimeOffset = 32;
  position_ += record.size();
  const std::uint64_t coming = position_ + kRecordsAhead * record.size();
  if (coming >= head_) return;
  prefetch(&data_[coming & (data_.size() - 1)]);
  prefetch(&data_[(coming + kTimeOffset) & (data_.size() - 1)]);
}

std::size_t RingReader::end_pass() {
  const std::size_t used =
      std::atomic_ref(control_.data_head).load(std::memory_order_relaxed) - tail_;
  if (tail_ != position_) {
    tail_ = position_;
    // Release: our reads are over before the kernel writes there again.
    std::atomic_ref(control_.data_tail).store(tail_, std::memory_order_release);
  }
  return used;
}

bool RingReader::has_unread() const {
  return std::atomic_ref(control_.data_head).load(std::memory_order_relaxed) != position_;
}

std::uint64_t RingReader::take_corruptions() { return std::exchange(corruptions_, 0); }

}  // namespace oprof
