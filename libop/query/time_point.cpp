#include "libop/query/time_point.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <string>

#include "libop/base/text.h"
#include "libop/query/written_time.h"

namespace oprof {
namespace {

// What a local clock and calendar show, counted like a WallTime. Each of its days has 24 hours.
using LocalTime = Nanoseconds;

Nanoseconds local_offset_at(WallTime time) {
  const std::time_t seconds = time / kSecond;
  std::tm local{};
  ::localtime_r(&seconds, &local);
  return local.tm_gmtoff * kSecond;
}

LocalTime shown_at(WallTime time, std::optional<Nanoseconds> zone = {}) {
  return time + (zone ? *zone : local_offset_at(time));
}

// A range begins when the clock first reaches `shown`, and ends when it last does.
WallTime moment_of(LocalTime shown, std::optional<Nanoseconds> zone, RangeEdge edge) {
  if (zone) return shown - *zone;
  const WallTime by_old_offset = shown - local_offset_at(shown - kDay);
  const WallTime by_new_offset = shown - local_offset_at(shown + kDay);
  if (by_old_offset <= by_new_offset) {  // The clock may have been put back.
    const bool first_exists = shown_at(by_old_offset) == shown;
    const bool reached_again = shown_at(by_new_offset - 1) == shown - 1;
    return !first_exists || (edge == RangeEdge::kEnd && reached_again) ? by_new_offset
                                                                       : by_old_offset;
  }
  WallTime moment = by_new_offset;  // It was put forward, perhaps past `shown`.
  while (shown_at(moment) < shown)
    moment = std::min(round_down(moment, kMinute) + kMinute, by_old_offset);
  return moment;
}

// A date without a year is in the past, unless it is within a month from now.
std::optional<LocalTime> midnight_of(const WrittenDate& date, LocalTime today) {
  namespace calendar = std::chrono;
  const int this_year =
      int{calendar::year_month_day(calendar::sys_days(calendar::days(today / kDay))).year()};
  for (int year = date.year.value_or(this_year + 1); year >= date.year.value_or(this_year - 4);
       --year) {
    const auto day = calendar::year(year) / calendar::month(date.month) / calendar::day(date.day);
    const LocalTime midnight = calendar::sys_days(day).time_since_epoch().count() * kDay;
    if (day.ok() && (date.year || midnight <= today + 31 * kDay)) return midnight;
  }
  return std::nullopt;
}

std::optional<WallTime> place_in_time(const WrittenTime& time, WallTime now, RangeEdge edge) {
  const LocalTime today = round_down(shown_at(now, time.zone), kDay);
  const Nanoseconds clock = time.time_of_day.value_or(edge == RangeEdge::kEnd ? kDay : 0);
  std::optional<LocalTime> day = today + time.days_from_today.value_or(0) * kDay;
  if (time.date) {
    day = midnight_of(*time.date, today);
  } else if (!time.days_from_today &&
             moment_of(today + clock, time.zone, RangeEdge::kBegin) > now) {
    day = today - kDay;
  }
  if (!day) return std::nullopt;
  return std::max<WallTime>(moment_of(*day + clock, time.zone, edge), 0);
}

}  // namespace

std::optional<WallTime> parse_time_point(std::string_view text, WallTime now, RangeEdge edge) {
  text = trim(text);
  if (equals_ignoring_case(text, "now")) return now;
  if (text.starts_with('@')) return parse_seconds(text.substr(1));
  if (const std::optional<WrittenTime> time = parse_written_time(text)) {
    return place_in_time(*time, now, edge);
  }
  if (text.starts_with('-')) text.remove_prefix(1);
  if (to_lower(text).ends_with("ago")) text = trim(text.substr(0, text.size() - 3));
  // A bare number could as well be minutes, an hour of the day or an epoch.
  if (parse_decimal(text)) return std::nullopt;
  const std::optional<Nanoseconds> ago = parse_duration(text);
  if (!ago) return std::nullopt;
  return std::max<WallTime>(now - *ago, 0);
}

std::optional<WallTime> time_of_day_after(std::string_view text, WallTime begin) {
  const std::optional<WrittenTime> time = parse_written_time(text);
  if (!time || !time->time_of_day || time->date || time->days_from_today) return std::nullopt;
  const LocalTime that_day = round_down(shown_at(begin, time->zone), kDay) + *time->time_of_day;
  const WallTime end = moment_of(that_day, time->zone, RangeEdge::kEnd);
  if (end > begin) return end;
  const WallTime next = moment_of(that_day + kDay, time->zone, RangeEdge::kEnd);
  return next - begin <= kDay / 2 ? std::optional(next) : std::nullopt;
}

}  // namespace oprof
