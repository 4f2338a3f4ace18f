#include "libop/store/retention.h"

#include <fmt/format.h>

#include "libop/base/files.h"
#include "libop/store/segment_file.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

// A steady 10 samples a second for the first two minutes of each hour.
void record_hours(SessionBuilder& builder, int hours,
                  const std::function<void(Nanoseconds)>& also = {}) {
  for (Nanoseconds hour = 0; hour < hours * kHour; hour += kHour) {
    for (Nanoseconds from = hour; from < hour + 2 * kMinute; from += 8 * kSecond) {
      for (Nanoseconds at = from; at < from + 8 * kSecond; at += kTick) {
        builder.add({.at = at, .pid = static_cast<std::uint32_t>(100 + at / kTick % 2)});
        if (also) also(at);
      }
      builder.commit(from, from + 8 * kSecond);
      if (from == hour + 40 * kSecond) builder.seal();
    }
    builder.seal();
  }
}

std::vector<std::string> keep(const TempDir& session, const Retention& retention, Nanoseconds now) {
  std::vector<std::string> log;
  keep_house(session.path(), retention, kNoon + now,
             {.log = [&](const std::string& line) { log.push_back(line); }});
  return log;
}

TEST_CASE("the last hour is exact to a tick, and older data to a minute") {
  const TempDir session;
  SessionBuilder builder(session.path());
  record_hours(builder, 3);
  keep(session, {}, 2 * kHour + 30 * kMinute);

  CHECK(samples_in(session.path()) == 3600);
  CHECK(samples_in(session.path(), "tid:101") == 1800);
  CHECK(samples_in(session.path(), between(2 * kHour + kSecond, 2 * kHour + 13 * kTick)) == 3);
  CHECK(samples_in(session.path(), between(kMinute, 2 * kMinute)) == 600);
  const Profile widened = load(session.path(), between(10 * kSecond, 20 * kSecond));
  CHECK(by_function(widened).at("work") == 600);
  CHECK(widened.coverage == std::vector<TimeRange>{{kNoon, kNoon + kMinute}});
  CHECK(widened.coarsest_step == kMinute);
  CHECK(load(session.path()).coverage.size() == 3);

  const Profile stacks = load(session.path(), between(0, kHour), {.stacks = true});
  REQUIRE(stacks.counts.size() == 1);
  CHECK(stacks.symbols[stacks.locations[stacks.stacks[stacks.counts[0].callers].location].symbol]
            .name == "main");
}

TEST_CASE("a short spike keeps its finer time in coarse data") {
  const TempDir session;
  SessionBuilder builder(session.path());
  record_hours(builder, 1, [&](Nanoseconds at) {
    if (at >= 425 * kTick && at < 445 * kTick) {
      builder.add({.at = at, .program = "/bin/backup", .stack = {"compress"}, .samples = 9});
    }
  });
  keep(session, {}, kDay);
  REQUIRE(list_segments(session / "samples/current").at(0).stage == Stage::kCoarse);
  const Profile spike = load(session.path(), between(425 * kTick, 435 * kTick));
  CHECK(by_function(spike) == std::map<std::string, std::uint64_t>{{"compress", 90}, {"work", 10}});
  CHECK(spike.range().length() == kSecond);
  CHECK(samples_in(session.path(), "backup " + between(0, 30 * kSecond)) == 0);
}

TEST_CASE("a kill between a merge and the removal of its inputs doubles nothing") {
  const TempDir session;
  SessionBuilder builder(session.path());
  record_hours(builder, 1);
  output_of("cp -r samples/current inputs", session.path());
  keep(session, {}, kDay);
  output_of("cp inputs/* samples/current", session.path());
  CHECK(samples_in(session.path()) == 1200);
  keep(session, {}, kDay);
  CHECK(list_segments(session / "samples/current").size() == 1);
  CHECK(samples_in(session.path()) == 1200);
}

TEST_CASE("the oldest data goes, with a line in the log") {
  const TempDir session;
  SessionBuilder builder(session.path());
  record_hours(builder, 4);
  keep(session, {}, 3 * kHour + 30 * kMinute);
  const std::vector<SegmentFile> files = list_segments(session / "samples/current");
  Retention retention;
  SECTION("by age") { retention.max_age = 3 * kHour; }
  SECTION("by size") {
    retention.max_size = 0;
    for (const SegmentFile& file : std::span(files).subspan(1)) retention.max_size += file.bytes();
  }
  const std::vector<std::string> log = keep(session, retention, 3 * kHour + 30 * kMinute);
  CHECK(samples_in(session.path(), between(0, kHour)) == 0);
  CHECK(samples_in(session.path()) == 3600);
  REQUIRE(log.size() == 1);
  CHECK_THAT(log[0], Catch::StartsWith("Expired the samples of " + format_time(kNoon)));
}

TEST_CASE("one jump of the clock expires nothing, and time that really passes does") {
  const TempDir session;
  SessionBuilder builder(session.path());
  record_hours(builder, 2);
  const auto record_at = [&](Nanoseconds at, Nanoseconds length) {
    builder.add({.at = at});
    builder.commit(at, at + length);
    builder.seal();
  };
  const Nanoseconds later = 400 * kDay;
  CHECK(keep(session, {}, later).size() == 2);  // Both hours are made coarser.
  CHECK(samples_in(session.path()) == 2400);

  SECTION("while the daemon records") {
    for (const int days : {0, 10, 20}) record_at(later + days * kDay, kSecond);
    keep(session, {}, later + 29 * kDay);
    CHECK(samples_in(session.path()) == 2403);
    keep(session, {}, later + 30 * kDay - kMinute);
    CHECK(samples_in(session.path()) == 1203);
  }
  SECTION("while it is paused") {
    keep_house(session.path(), {}, kNoon + later + 31 * kDay, {.steady_since = kNoon + later});
    CHECK(list_segments(session / "samples/current").empty());
  }
}

TEST_CASE("only files that are named as kept images are removed") {
  const TempDir session;
  const std::string id(32, 'a');
  for (const char* suffix : {"", ".1", ".zst", ".1.zst", ".0badcafe", ".debug", ".jpg"}) {
    session.write("images/" + id + suffix, "x");
  }
  session.write("images/cafe", "x");
  session.write("images/logo.png", "x");
  remove_unused_images(session.path(), wall_now() + kSecond);
  CHECK(list_directory(session / "images") ==
        std::vector<std::string>{id + ".jpg", "cafe", "logo.png"});
}

TEST_CASE("saved profiles, operf's samples and their images are never expired") {
  const TempDir session;
  const auto record = [&](Recording recording, const std::string& content_id) {
    session.write("images/" + content_id, std::string(100'000, 'x'));
    SessionBuilder builder(session.path(), std::move(recording));
    builder.names.image({.kind = ImageKind::kFile, .path = "/bin/x", .content_id = content_id});
    builder.add({});
    builder.commit(0, kSecond);
  };
  record(daemon_recording(), std::string(32, 'a'));
  output_of("mv samples/current samples/saved", session.path());
  record({}, std::string(32, 'b'));
  record(daemon_recording(), std::string(32, 'c'));
  keep_house(session.path(), {.max_size = 1, .max_age = kHour}, std::max(wall_now(), kNoon) + kDay,
             {});
  CHECK(samples_in(session.path(), "session:saved") == 1);
  CHECK(samples_in(session.path()) == 1);
  CHECK(list_directory(session / "images") ==
        std::vector<std::string>{std::string(32, 'a'), std::string(32, 'b')});
}

}  // namespace
}  // namespace oprof::test
