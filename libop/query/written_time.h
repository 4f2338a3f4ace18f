// Reads a date and a time of day from text, without yet placing them in time.
#pragma once

#include <optional>
#include <string_view>

#include "libop/base/time.h"

namespace oprof {

struct WrittenDate {
  std::optional<int> year;
  unsigned month = 0;
  unsigned day = 0;
};

// It has at least a day or a time of day.
struct WrittenTime {
  std::optional<WrittenDate> date;
  std::optional<int> days_from_today;  // Of "yesterday", "today" and "tomorrow".
  std::optional<Nanoseconds> time_of_day;
  std::optional<Nanoseconds> zone;  // East of Greenwich.
};

// ISO 8601, syslog, date(1), mail and web server forms, and "yesterday 8am". Not 01/02/2026,
// which could be either of two days.
std::optional<WrittenTime> parse_written_time(std::string_view text);

// "30" or "30.25". Not through a double, which cannot hold an epoch's nanoseconds.
std::optional<Nanoseconds> parse_seconds(std::string_view text);

}  // namespace oprof
