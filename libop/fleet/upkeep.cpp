#include "libop/fleet/upkeep.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/fleet/tables.h"

namespace oprof {
namespace {

TimeRange time_of_day(std::uint32_t day) { return {day * kDay, (day + 1) * kDay}; }

}  // namespace

Upkeep Upkeep::read(ClickHouse& server) {
  Upkeep upkeep;
  server.select("SELECT day, step, number FROM " + server.table("upkeep"), {}, [&](AnswerRow& row) {
    const auto day = static_cast<std::uint16_t>(row.number());
    const auto step = static_cast<Step>(row.number());
    const std::uint64_t number = row.number();
    if (step == Step::kExpiredBefore) {
      upkeep.expired_before_ = std::max<std::uint32_t>(upkeep.expired_before_, day);
      return;
    }
    Day& state = upkeep.days_[day];
    state.begun.insert(number);
    if (step == Step::kDone) state.done = std::max(state.done, number);
  });
  return upkeep;
}

void Upkeep::write(ClickHouse& server, std::uint32_t day, Step step, std::uint64_t number) {
  BlockWriter row;
  row.set("day", day).set("step", static_cast<std::uint8_t>(step)).set("number", number).end_row();
  server.insert("upkeep", row);
}

std::uint64_t Upkeep::done_on(std::uint32_t day) const {
  const auto found = days_.find(day);
  return found == days_.end() ? 0 : found->second.done;
}

bool Upkeep::is_rolled_up(TimeRange time) const {
  return std::ranges::any_of(days_, [&](const auto& day) {
    return day.second.done != 0 && time_of_day(day.first).overlaps(time);
  });
}

std::uint64_t Upkeep::generation_to_write(std::uint32_t day) const {
  const auto found = days_.find(day);
  return found == days_.end() ? 0 : 2 * *found->second.begun.rbegin();
}

bool Upkeep::is_replaced(std::uint32_t day, std::uint64_t generation) const {
  return day < expired_before_ || generation + 1 < 2 * done_on(day);
}

TimeRange Upkeep::answerable(TimeRange time) const {
  if (is_rolled_up({time.begin, time.begin + 1})) time.begin = round_down(time.begin, kHour);
  if (is_rolled_up({time.end - 1, time.end})) time.end = round_down(time.end - 1, kHour) + kHour;
  time.begin = std::max(time.begin, expired_before());
  return time;
}

Where Upkeep::rows_of(TimeRange time) const {
  std::vector<std::uint64_t> replaced;
  std::vector<std::uint64_t> roll_ups;
  for (const auto& [day, state] : days_) {
    if (state.done == 0 || !time_of_day(day).overlaps(time)) continue;
    roll_ups.insert(roll_ups.end(), {day, 2 * state.done - 1});
    for (const std::uint64_t number : state.begun) {
      if (number < state.done) replaced.insert(replaced.end(), {day, 2 * number});
    }
  }
  Where where;
  where.add(in_hours_of(time));
  if (time.begin >= round_down(wall_now(), kDay) && roll_ups.empty()) return where;
  const std::vector<std::string> partition = {"toUInt64(intDiv(hour, 24))", "generation"};
  where.add("generation % 2 = 0 OR " + where.among(partition, roll_ups));
  if (!replaced.empty()) where.add("NOT " + where.among(partition, replaced));
  return where;
}

}  // namespace oprof
