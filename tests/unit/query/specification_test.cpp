#include "libop/query/specification.h"

#include <ctime>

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
  const std::string text =
      GENERATE("2026-12-25T14:05:30.2", "2026-07-01T00:00", "2026-07-01 09:30:01", "2026-03-01",
               "2026-12-25T14:05:30Z", "2026-12-25T01:00-05:30", "@1798200000.25");
  CHECK(std::to_string(parse_time_point(text, kNoon).value()) + "\n" ==
        output_of("date +%s%N -d " + quote(text)));
}

TEST_CASE("a time of day is the latest such, and a duration is that long ago") {
  use_zone("UTC0");
  CHECK(parse_time_point("3:05", kNoon) == kNoon - 9 * kHour + 5 * kMinute);
  CHECK(parse_time_point("14:05", kNoon) == kNoon - 22 * kHour + 5 * kMinute);
  CHECK(parse_time_point("13:00+02", kNoon) == kNoon - kHour);
  CHECK(parse_time_point("10m", kNoon) == kNoon - 10 * kMinute);
  for (const char* bad : {"10", "25:00", "2026-02-30", "12:5", "@", "soon", "12:00+99"}) {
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
