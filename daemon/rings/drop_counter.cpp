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

}  // namespace oprof
