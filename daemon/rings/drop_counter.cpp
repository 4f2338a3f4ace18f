#include "daemon/rings/drop_counter.h"

#include <algorithm>
#include <utility>

namespace oprof {

void DropCounter::on_announcement(std::uint64_t count, Nanoseconds time) {
  announced_ += count;
  announced_time_ = announced_time_.spanning({last_record_, time + 1});
  suspect_ = true;
}

Drops DropCounter::take(CountedDrops counted, Nanoseconds now) {
  suspect_ = false;
  TimeRange time = std::exchange(announced_time_, {});
  if (counted.all > announced_) time = time.spanning({last_record_, now + 1});
  const std::uint64_t total =
      std::max(taken_, std::max(announced_, counted.all) - counted.of_cpu_clock);
  return {total - std::exchange(taken_, total), time};
}

std::uint64_t IdleDrops::wanted_among(std::uint64_t dropped, std::uint64_t ticks) const {
  if (dropped == 0) return 0;
  const std::uint64_t missing = ticks - std::min(ticks, first_tick_ + read_);
  // Interrupts are taken to have had the same share as in what was read.
  const std::uint64_t of_loop = read_ == 0 ? missing : missing * of_loop_ / read_;
  return dropped - std::min(dropped - 1, of_loop);
}

}  // namespace oprof
