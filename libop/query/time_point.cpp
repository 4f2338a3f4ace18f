#include "libop/query/time_point.h"

#include <ctime>
#include <string>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::int64_t kLastSecond = 4'000'000'000;

// "30" or "30.25". Not through a double, which cannot hold an epoch's nanoseconds.
std::optional<Nanoseconds> parse_seconds(std::string_view text) {
  const std::size_t point = text.find_first_of(".,");
  const std::optional<std::uint64_t> whole = parse_unsigned(text.substr(0, point), 10);
  std::string digits(point == std::string_view::npos ? "" : text.substr(point + 1));
  if (digits.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
  digits.resize(9, '0');
  if (!whole || *whole > kLastSecond) return std::nullopt;
  return static_cast<Nanoseconds>(*whole * kSecond + parse_unsigned(digits, 10).value_or(0));
}

std::optional<int> parse_field(std::string_view text, unsigned least, unsigned most) {
  const std::optional<std::uint64_t> value = parse_unsigned(text, 10);
  if (!value || *value < least || *value > most) return std::nullopt;
  return static_cast<int>(*value);
}

// "Z", "UTC", "+02", "+0200" or "-05:30", as seconds east of Greenwich.
std::optional<int> parse_zone(std::string_view text) {
  if (text == "z" || text == "utc") return 0;
  if (text.size() < 3 || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  const std::string_view rest = text.substr(text.size() > 4 && text[3] == ':' ? 4 : 3);
  const std::optional<int> hours = parse_field(text.substr(1, 2), 0, 14);
  const std::optional<int> minutes = rest.empty() ? 0 : parse_field(rest, 0, 59);
  if (!hours || !minutes) return std::nullopt;
  return (text[0] == '-' ? -60 : 60) * (*hours * 60 + *minutes);
}

struct ClockTime {
  int hour = 0;
  int minute = 0;
  Nanoseconds past_minute = 0;
  std::optional<int> zone;
};

std::optional<ClockTime> parse_clock(std::string_view text) {
  const std::size_t zone_at = text.find_first_of("+-zu");
  const std::vector<std::string_view> fields = split(trim(text.substr(0, zone_at)), ':');
  if (fields.size() < 2 || fields.size() > 3 || fields[1].size() != 2) return std::nullopt;
  const std::optional<int> hour = parse_field(fields[0], 0, 23);
  const std::optional<int> minute = parse_field(fields[1], 0, 59);
  const std::optional<Nanoseconds> seconds = fields.size() == 3 ? parse_seconds(fields[2]) : 0;
  if (!hour || !minute || !seconds || *seconds >= kMinute) return std::nullopt;
  ClockTime clock{*hour, *minute, *seconds};
  if (zone_at != std::string_view::npos && !(clock.zone = parse_zone(text.substr(zone_at)))) {
    return std::nullopt;
  }
  return clock;
}

WallTime on_day(std::tm day, const ClockTime& clock) {
  day.tm_hour = clock.hour;
  day.tm_min = clock.minute;
  day.tm_sec = 0;
  day.tm_isdst = -1;
  const std::time_t seconds = clock.zone ? ::timegm(&day) - *clock.zone : std::mktime(&day);
  return seconds * kSecond + clock.past_minute;
}

WallTime latest_such(const ClockTime& clock, WallTime now) {
  const std::time_t seconds = now / kSecond;
  std::tm day{};
  ::localtime_r(&seconds, &day);
  day.tm_mday += 2;  // In another zone, it may be that much later already.
  while (on_day(day, clock) > now) --day.tm_mday;
  return on_day(day, clock);
}

std::optional<WallTime> parse_date_and_clock(std::string_view text) {
  const std::size_t end = text.find_first_of("t _");
  const std::vector<std::string_view> fields = split(text.substr(0, end), '-');
  if (fields.size() != 3) return std::nullopt;
  const std::optional<int> year = parse_field(fields[0], 1970, 2095);
  const std::optional<int> month = parse_field(fields[1], 1, 12);
  const std::optional<int> date = parse_field(fields[2], 1, 31);
  const std::optional<ClockTime> clock =
      end == std::string_view::npos ? ClockTime{} : parse_clock(text.substr(end + 1));
  if (!year || !month || !date || !clock) return std::nullopt;
  std::tm day{.tm_mday = *date, .tm_mon = *month - 1, .tm_year = *year - 1900};
  ::timegm(&day);
  if (day.tm_mday != *date) return std::nullopt;  // The 30th of February has become March.
  return std::max<WallTime>(on_day(day, *clock), 0);
}

}  // namespace

std::optional<WallTime> parse_time_point(std::string_view text, WallTime now) {
  const std::string lower = to_lower(trim(text));
  std::string_view rest = lower;
  if (rest == "now") return now;
  if (rest.starts_with('@')) return parse_seconds(rest.substr(1));
  if (const std::optional<ClockTime> clock = parse_clock(rest)) return latest_such(*clock, now);
  if (const std::optional<WallTime> time = parse_date_and_clock(rest)) return time;
  if (rest.starts_with('-')) rest.remove_prefix(1);
  if (rest.ends_with("ago")) rest = trim(rest.substr(0, rest.size() - 3));
  // A bare number could as well be minutes, an hour of the day or an epoch.
  if (parse_decimal(rest)) return std::nullopt;
  const std::optional<Nanoseconds> ago = parse_duration(rest);
  if (!ago) return std::nullopt;
  return std::max<WallTime>(now - *ago, 0);
}

bool is_time_of_day(std::string_view text) { return parse_clock(to_lower(trim(text))).has_value(); }

}  // namespace oprof
