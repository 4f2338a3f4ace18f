#pragma once

#include <cstdint>

#include "libop/base/time.h"

namespace oprof {

// Records that did not fit in a ring, and when, by the records' clock.
struct Drops {
  std::uint64_t count = 0;
  TimeRange time;
};

// What a ring's events say that they have dropped since they were opened. 0 before Linux 6.0.
struct CountedDrops {
  std::uint64_t all = 0;
  std::uint64_t of_cpu_clock = 0;  // Those are no samples, and so no loss of any.
};

// Follows the drops of one ring. The kernel announces them only with the next record that fits,
// which may be long in coming, so the events' own counts are used too.
class DropCounter {
 public:
  void on_record(Nanoseconds time) { last_record_ = time; }
  void on_announcement(std::uint64_t count, Nanoseconds time);
  void on_nearly_full() { suspect_ = true; }

  [[nodiscard]] Nanoseconds last_record() const { return last_record_; }
  // Reading the events' counts interrupts their CPU, so call take() only if this holds.
  [[nodiscard]] bool may_have_dropped() const { return suspect_; }
  // The drops since the last call.
  Drops take(CountedDrops counted, Nanoseconds now);

 private:
  Nanoseconds last_record_ = 0;
  std::uint64_t announced_ = 0;
  TimeRange announced_time_;
  std::uint64_t taken_ = 0;
  bool suspect_ = false;
};

// A timer that samples an idle CPU's interrupts samples its idle loop too. Nobody wants those
// samples, so they are no loss. `ticks` is how often it has met the idle task, ever.
class IdleDrops {
 public:
  void restart(std::uint64_t ticks) {
    first_tick_ = ticks;
    read_ = of_loop_ = 0;
  }
  void on_sample(bool of_loop) {
    ++read_;
    if (of_loop) ++of_loop_;
  }
  // How many of the `dropped` since restart() were wanted. Not 0, for their time is unsure anyway.
  [[nodiscard]] std::uint64_t wanted_among(std::uint64_t dropped, std::uint64_t ticks) const;

 private:
  std::uint64_t first_tick_ = 0;
  std::uint64_t read_ = 0;
  std::uint64_t of_loop_ = 0;
};

}  // namespace oprof
