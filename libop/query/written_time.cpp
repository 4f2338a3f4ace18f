#include "libop/query/written_time.h"

#include <cctype>
#include <ctime>
#include <string>
#include <vector>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::int64_t kLastSecond = 4'000'000'000;

std::optional<int> parse_field(std::string_view text, unsigned least, unsigned most) {
  const std::optional<std::uint64_t> value = parse_unsigned(text, 10);
  if (!value || *value < least || *value > most) return std::nullopt;
  return static_cast<int>(*value);
}

// An abbreviation can mean several zones, so only this machine's own two are known.
std::optional<Nanoseconds> local_zone_named(std::string_view name) {
  for (int month = 0; month < 12; ++month) {
    const std::time_t moment = (wall_now() - month * (30 * kDay)) / kSecond;
    std::tm local{};
    ::localtime_r(&moment, &local);
    if (equals_ignoring_case(local.tm_zone, name)) return local.tm_gmtoff * kSecond;
  }
  return std::nullopt;
}

// "Z", "UTC", "CET", "+02", "+0200" or "-05:30".
std::optional<Nanoseconds> parse_zone(std::string_view text) {
  if (text == "z" || text == "utc" || text == "gmt") return 0;
  if (text.size() < 3 || (text[0] != '+' && text[0] != '-')) return local_zone_named(text);
  const std::string_view rest = text.substr(text.size() > 4 && text[3] == ':' ? 4 : 3);
  const std::optional<int> hours = parse_field(text.substr(1, 2), 0, 14);
  const std::optional<int> minutes = rest.empty() ? 0 : parse_field(rest, 0, 59);
  if (!hours || !minutes) return std::nullopt;
  return (text[0] == '-' ? -1 : 1) * (*hours * kHour + *minutes * kMinute);
}

// "14:05" or "14:05:30.2"; before "am" or "pm", also "8".
std::optional<Nanoseconds> parse_clock(std::string_view text, std::string_view half_of_day) {
  if (text == "noon" || text == "midnight") return text == "noon" ? 12 * kHour : 0;
  const bool twelve_hours = !half_of_day.empty();
  const std::vector<std::string_view> fields = split(text, ':');
  if (fields.size() > 3 || (fields.size() == 1 ? !twelve_hours : fields[1].size() != 2)) {
    return std::nullopt;
  }
  std::optional<int> hour =
      twelve_hours ? parse_field(fields[0], 1, 12) : parse_field(fields[0], 0, 24);
  const std::optional<int> minute = fields.size() > 1 ? parse_field(fields[1], 0, 59) : 0;
  const std::optional<Nanoseconds> seconds = fields.size() > 2 ? parse_seconds(fields[2]) : 0;
  if (!hour || !minute || !seconds || *seconds >= kMinute) return std::nullopt;
  if (twelve_hours) hour = *hour % 12 + (half_of_day == "pm" ? 12 : 0);
  const Nanoseconds time = *hour * kHour + *minute * kMinute + *seconds;
  return time <= kDay ? std::optional(time) : std::nullopt;
}

bool matches_format(const std::string& text, const char* format, std::tm& fields) {
  const char* end = ::strptime(text.c_str(), format, &fields);
  return end != nullptr && *end == '\0';
}

std::optional<WrittenDate> parse_date(const std::string& text) {
  constexpr int kNoYear = -9999;
  for (const char* format :
       {"%b %d", "%d %b", "%Y-%m-%d", "%Y/%m/%d", "%b %d %Y", "%d %b %Y", "%d/%b/%Y", "%d-%b-%Y"}) {
    std::tm fields{.tm_year = kNoYear};
    if (!matches_format(text, format, fields)) continue;
    WrittenDate date{.month = fields.tm_mon + 1U, .day = static_cast<unsigned>(fields.tm_mday)};
    if (fields.tm_year != kNoYear) date.year = fields.tm_year + 1900;
    if (!date.year || (*date.year >= 1970 && *date.year <= 2095)) return date;
  }
  return std::nullopt;
}

// In lower case, with a blank between the date, the time of day, "am" or "pm", and the zone.
std::string with_parts_apart(std::string_view text) {
  const std::string lower = to_lower(text);
  const auto is_digit = [&](std::size_t i) {
    return i < lower.size() && std::isdigit(static_cast<unsigned char>(lower[i]));
  };
  std::string apart;
  bool in_clock = false;
  for (std::size_t i = 0; i < lower.size(); ++i) {
    const char c = lower[i];
    const bool between_digits = is_digit(i - 1) && is_digit(i + 1);
    const bool after_year = c == ':' && i >= 5 && lower[i - 5] == '/';  // 29/Dec/2026:08:00:00
    if (c == ' ' || c == '[' || c == ']' || (c == ',' && !(between_digits && in_clock)) ||
        (between_digits && (c == 't' || c == '_' || after_year))) {
      apart += ' ';
      in_clock = false;
      continue;
    }
    const std::string_view next = std::string_view(lower).substr(i, 2);
    const bool ends_clock = in_clock && !is_digit(i) && c != ':' && c != '.' && c != ',';
    if (ends_clock || (is_digit(i - 1) && (next == "am" || next == "pm"))) apart += ' ';
    in_clock = !ends_clock && (in_clock || c == ':');
    apart += c;
  }
  return apart;
}

}  // namespace

std::optional<WrittenTime> parse_written_time(std::string_view text) {
  const std::string apart = with_parts_apart(text);
  const std::vector<std::string_view> words = split_words(apart);
  WrittenTime time;
  std::vector<std::string> date_words;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view next = i + 1 < words.size() ? words[i + 1] : "";
    const std::string_view half_of_day = next == "am" || next == "pm" ? next : "";
    if (!time.time_of_day && (time.time_of_day = parse_clock(words[i], half_of_day))) {
      i += half_of_day.empty() ? 0 : 1;
    } else if (!time.time_of_day || time.zone || !(time.zone = parse_zone(words[i]))) {
      date_words.emplace_back(words[i]);
    }
  }
  std::tm weekday{};
  if (date_words.size() > 1 && matches_format(date_words[0], "%a", weekday)) {
    date_words.erase(date_words.begin());
  }
  const std::string date = join(date_words, " ");
  if (date == "yesterday") time.days_from_today = -1;
  if (date == "today") time.days_from_today = 0;
  if (date == "tomorrow") time.days_from_today = 1;
  time.date = parse_date(date);
  const bool understood =
      date.empty() ? time.time_of_day.has_value() : time.date || time.days_from_today;
  return understood ? std::optional(time) : std::nullopt;
}

std::optional<Nanoseconds> parse_seconds(std::string_view text) {
  const std::size_t point = text.find_first_of(".,");
  const std::optional<std::uint64_t> whole = parse_unsigned(text.substr(0, point), 10);
  std::string digits(point == std::string_view::npos ? "" : text.substr(point + 1));
  if (digits.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
  digits.resize(9, '0');
  if (!whole || *whole > kLastSecond) return std::nullopt;
  return static_cast<Nanoseconds>(*whole * kSecond + parse_unsigned(digits, 10).value_or(0));
}

}  // namespace oprof
