#include "libop/base/text.h"

#include <rapidcheck.h>

#include <nlohmann/json.hpp>

#include "libop/base/json_writer.h"
#include "libop/base/time.h"
#include "libop/session/key_value_file.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

TEST_CASE("printable text has no control codes, and keeps other characters") {
  CHECK(printable("a\033[31m\n\u009b\u202e\xff") == R"(a\x1b[31m\x0a\xc2\x9b\xe2\x80\xae\xff)");
  CHECK(printable("gr\u00f6\u00dfe \u65e5\u672c") == "gr\u00f6\u00dfe \u65e5\u672c");
}

TEST_CASE("any bytes make a JSON string that another parser reads back") {
  CHECK(rc::check([](const std::string& bytes) {
    std::string json;
    JsonWriter(json).begin_object().field("name", bytes).field("n", 3).end_object();
    RC_ASSERT(nlohmann::json::parse(json).at("name").get<std::string>() == valid_utf8(bytes));
    RC_ASSERT(json.find('<') == std::string::npos);
  }));
}

TEST_CASE("sizes and durations are read with their units") {
  CHECK(parse_size("2GiB") == 2ULL << 30);
  CHECK(parse_size("1.5 m") == 3ULL << 19);
  CHECK(parse_duration("1h30m") == 90 * kMinute);
  CHECK(parse_duration("1.5us") == 1500);
  CHECK(parse_duration("0.25") == 250 * kMillisecond);
  for (const char* bad : {"", "-1", "3x", "m", "1e9", "99999999999999999999999"}) {
    CHECK_FALSE(parse_size(bad));
    CHECK_FALSE(parse_duration(bad));
  }
}

TEST_CASE("a settings file is read as people type it") {
  const auto entries = parse_key_values(
      "\xef\xbb\xbf# note\r\nexport session_dir = \"/a b\"  # here\r\n\r\nX='$y'\r\nZ=\r\n", "rc");
  REQUIRE(entries.size() == 3);
  CHECK(entries[0].key == "SESSION_DIR");
  CHECK(entries[0].value == "/a b");
  CHECK(entries[1].value == "$y");
  CHECK(entries[1].line == 4);
  CHECK(entries[2].value.empty());
  CHECK_THROWS_WITH(parse_key_values("A=1\nB=\"x\n", "rc"), Catch::StartsWith("rc:2: a quote"));
}

TEST_CASE("any one-line value survives a settings file") {
  CHECK(rc::check([](std::string value) {
    std::erase_if(value, [](char c) { return c == '\n' || c == '\r' || c == '\0'; });
    RC_ASSERT(parse_key_values(format_key_value("KEY", value), "rc").at(0).value == value);
  }));
}

}  // namespace
}  // namespace oprof::test
