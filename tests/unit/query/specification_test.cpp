#include "libop/query/specification.h"

#include <ctime>

#include "libop/base/text.h"
#include "libop/query/time_point.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

void use_zone(const char* zone) {
  ::setenv("TZ", zone, 1);
  ::tzset();
}

TEST_CASE("dates mean what date(1) takes them to mean") {
  use_zone("CET-1CEST,M3.5.0,M10.5.0/3");
  const std::string text = GENERATE(
      "2026-12-25T14:05:30.2", "2026-07-01T00:00", "2026-07-01 09:30:01", "2026-03-01",
      "2026-12-25T14:05:30Z", "2026-12-25T01:00-05:30", "@1798200000.25", "Dec 24 08:00:00",
      "24 December 2026 8pm", "Dec 24, 2026 12:00am", "2026/12/24 12:30 PM",
      "Thu Dec 24 09:35:15 UTC 2026", "Thu 2026-12-24 09:35:15 CET", "2026-07-01 09:00 CEST",
      "Thu, 24 Dec 2026 09:35:15 -0700", "2026-12-24 08:00:00,123", "Dec  1 08:00:00.5");
  // date(1) would take the year from the real clock.
  const std::string year = text.starts_with("Dec") && text.find("2026") == text.npos ? " 2026" : "";
  CHECK(std::to_string(parse_time_point(text, kNoon).value()) + "\n" ==
        output_of("date +%s%N -d " + quote(text + year)));
}

TEST_CASE("a time of day is the latest such, and a duration is that long ago") {
  use_zone("UTC0");
  CHECK(parse_time_point("3:05", kNoon) == kNoon - 9 * kHour + 5 * kMinute);
  CHECK(parse_time_point("14:05", kNoon) == kNoon - 22 * kHour + 5 * kMinute);
  CHECK(parse_time_point("13:00+02", kNoon) == kNoon - kHour);
  CHECK(parse_time_point("10m", kNoon) == kNoon - 10 * kMinute);
  for (const char* bad : {"10", "25:00", "2026-02-30", "12:5", "@", "soon", "12:00+99", "13pm",
                          "01/02/2026", "Feb 30", "8:00 9:00", "8:00 PST", "Dec 2026", ""}) {
    CHECK_FALSE(parse_time_point(bad, kNoon));
  }
}

TEST_CASE("a range may cross midnight, or end a little after now") {
  use_zone("UTC0");
  CHECK(parse_specification({"since:23:50", "until:00:10"}, kNoon).time ==
        TimeRange{kNoon - 730 * kMinute, kNoon - 710 * kMinute});
  CHECK(parse_specification({"since:11:55", "until:12:05"}, kNoon).time ==
        TimeRange{kNoon - 5 * kMinute, kNoon + 5 * kMinute});
  CHECK_THROWS_WITH(parse_specification({"since:11:00", "until:10:00"}, kNoon),
                    Catch::Contains("is not after"));
}

TimeRange range_of(const std::string& words, WallTime now = kNoon) {
  const std::vector<std::string_view> parts = split_words(words);
  return parse_specification(std::vector<std::string>(parts.begin(), parts.end()), now).time;
}

WallTime by_date(const std::string& text) {
  return std::stoll(output_of("date +%s%N -d " + quote(text)));
}

TEST_CASE("times are taken as journalctl and logs write them, with or without quotes") {
  use_zone("EST5");
  const auto [words, since, until] = GENERATE(table<std::string, std::string, std::string>({
      {"since:yesterday until:yesterday", "2026-12-24", "2026-12-25"},
      {"since:today until:8pm", "2026-12-25", "2026-12-25 20:00"},
      {"since:2 hours ago until:now", "2026-12-25 05:00", "2026-12-25 07:00"},
      {"since:1y until:2026-12-20", "2025-12-25 07:00", "2026-12-21"},
      {"since:12:00am until:noon", "2026-12-25", "2026-12-25 12:00"},
      {"since:06:00 until:20:00", "2026-12-25 06:00", "2026-12-25 20:00"},
      {"since:8am until:20:00", "2026-12-24 08:00", "2026-12-24 20:00"},
      {"since:Dec 24 08:00:00 until:Jan 2 app", "2026-12-24 08:00", "2027-01-03"},
      {"since:Mar 1 until:yesterday 8 pm", "2026-03-01", "2026-12-24 20:00"},
      {"since:[24/Dec/2026:08:00:00 +0000] until:24:00", "2026-12-24 03:00", "2026-12-25"},
  }));
  INFO(words);
  CHECK(range_of(words) == TimeRange{by_date(since), by_date(until)});
  CHECK_THROWS_WITH(range_of("since:6M"), Catch::Contains("minutes or months"));
  CHECK_THROWS_WITH(range_of("since:01/02/2026"), Catch::Contains("the day or the month"));
}

TEST_CASE("a range holds all the time that local clocks showed within it") {
  use_zone("CET-1CEST,M3.5.0,M10.5.0/3");
  const auto [day, since, until, minutes] =
      GENERATE(table<std::string, std::string, std::string, int>({
          {"2026-10-25", "", "", 25 * 60},
          {"2026-10-25", "T02:00", "T03:00", 120},
          {"2026-10-25", "T01:00", "T02:00", 60},
          {"2026-10-25", "T02:10", "T02:20", 70},
          {"2026-10-25", "T03:00", "T04:00", 60},
          {"2026-03-29", "", "", 23 * 60},
          {"2026-03-29", "T01:00", "T04:00", 120},
          {"2026-03-29", "T02:30", "T03:30", 30},
      }));
  CHECK(range_of("since:" + day + since + " until:" + day + until).length() == minutes * kMinute);
  CHECK(range_of("since:02:00 until:03:00", by_date("2026-10-25 12:00")).length() == 2 * kHour);
}

TEST_CASE("tags take lists, and a bad word is named") {
  const Specification parsed =
      parse_specification({"cpu:0,0x2,4-5", "tid:all", "image:", "a\\,b,c", "app"});
  CHECK(parsed.cpus == std::vector<std::uint64_t>{0, 2, 4, 5});
  CHECK(parsed.tids.empty());
  CHECK(parsed.images == std::vector<std::string>{"a,b", "c", "app"});
  CHECK_THROWS_WITH(parse_specification({"cpu:x"}), Catch::Contains("\"x\" after cpu:"));
  CHECK_THROWS_WITH(parse_specification({"tgdi:1"}), Catch::Contains("unknown tag \"tgdi:\""));
  CHECK_THROWS_WITH(parse_specification({"comm:"}), Catch::Contains("nothing follows"));
}

TEST_CASE("each side of a comparison has the common words too") {
  const Comparison sides = parse_comparison({"app", "{", "session:old", "}", "{}"}).value();
  CHECK(sides.baseline.words == std::vector<std::string>{"app", "session:old"});
  CHECK(sides.changed.words == std::vector<std::string>{"app"});
  CHECK_FALSE(parse_comparison({"app"}));
  CHECK_THROWS(parse_comparison({"{", "a", "}"}));
  CHECK_THROWS(parse_comparison({"{", "}", "{", "a", "}"}));
  CHECK_THROWS(parse_comparison({"{", "a", "{", "b", "}"}));
}

}  // namespace
}  // namespace oprof::test
