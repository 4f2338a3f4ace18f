#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "libop/fleet/clickhouse.h"

namespace oprof {

// Which days have expired or been rolled up, and so which rows count.
//
// A day's rows lie in generations, each a partition. Hosts write to generation 0. A roll-up with
// the number N first says that it has begun, which sends hosts to generation 2N. It sums the
// earlier ones into 2N - 1, and says that it is done, which makes readers take that in their place.
// So wherever it is killed, each sample is read once.
class Upkeep {
 public:
  enum class Step : std::uint8_t { kBegun, kDone, kExpiredBefore };  // Stored.

  static Upkeep read(ClickHouse& server);
  static void write(ClickHouse& server, std::uint32_t day, Step step, std::uint64_t number = 0);

  static bool is_roll_up(std::uint64_t generation) { return generation % 2 != 0; }

  [[nodiscard]] WallTime expired_before() const { return expired_before_ * kDay; }
  [[nodiscard]] bool is_rolled_up(TimeRange time) const;  // Any of it.
  [[nodiscard]] std::uint64_t generation_to_write(std::uint32_t day) const;
  // Whether readers will never take these rows again.
  [[nodiscard]] bool is_replaced(std::uint32_t day, std::uint64_t generation) const;

  // What can be answered for `time`: nothing that has expired, and whole hours where rolled up.
  [[nodiscard]] TimeRange answerable(TimeRange time) const;
  // The rows that count, in the hours of `time`.
  [[nodiscard]] Where rows_of(TimeRange time) const;

  bool operator==(const Upkeep&) const = default;

 private:
  struct Day {
    std::set<std::uint64_t> begun = {0};
    std::uint64_t done = 0;

    bool operator==(const Day&) const = default;
  };

  [[nodiscard]] std::uint64_t done_on(std::uint32_t day) const;

  std::map<std::uint32_t, Day> days_;
  std::uint32_t expired_before_ = 0;
};

}  // namespace oprof
