#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "libop/base/files.h"
#include "libop/store/retention.h"
#include "libop/store/schema.h"
#include "libop/store/segment_list.h"
#include "tests/support/catch.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

std::vector<SegmentFile> segments_of(const TempDir& session) {
  return list_segments(SessionPaths{session.path()}.current());
}

void write_one_segment(const TempDir& session) {
  SessionBuilder builder(session.path());
  for (int i = 0; i < 2000; ++i) builder.add({.stack = {"main", fmt::format("f{}", i)}});
  builder.commit(0, kSecond);
}

TEST_CASE("a commit is readable at once, and still after the seal") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.add({.samples = 3});
  builder.commit(0, kSecond);
  CHECK(samples_in(session.path()) == 3);
  builder.add({.at = kSecond, .stack = {"main", "other"}, .samples = 4});
  builder.commit(kSecond, 2 * kSecond);
  const Segments stalled_reader = open_segments(session / "samples/current");
  builder.seal();
  CHECK(by_function(load(session.path())) ==
        std::map<std::string, std::uint64_t>{{"work", 3}, {"other", 4}});
  CHECK(list_directory(session / "samples/current").size() == 1);
  CHECK(stalled_reader.list.at(0).open()->slices().size() == 2);
}

TEST_CASE("a location that is named after its commit has the name in reports") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.add({.stack = {"early"}});
  builder.commit(0, kSecond);
  const Location location = builder.names.catalog().locations.back();
  builder.late_names = {{1, builder.names.symbol(location.image, location.address, 4, "late")}};
  builder.commit(kSecond, 2 * kSecond);
  CHECK(by_function(load(session.path())).begin()->first == "late");
}

TEST_CASE("after a profile is removed by hand, later samples still have their names and callers") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.add({.stack = {"main", "old"}});
  builder.commit(0, kSecond);
  remove_tree(session / "samples/current");
  builder.add({.at = kSecond, .stack = {"main", "old"}, .samples = 2});
  builder.add({.at = kSecond, .stack = {"main", "new"}, .samples = 3});
  builder.commit(kSecond, 2 * kSecond);
  const Profile profile = load(session.path(), "", Detail::everything());
  CHECK(by_function(profile) == std::map<std::string, std::uint64_t>{{"old", 2}, {"new", 3}});
  for (const Count& count : profile.counts) {
    const Location& caller = profile.locations[profile.stacks[count.callers].location];
    CHECK(profile.symbols[caller.symbol].name == "main");
  }
}

TEST_CASE("what a killed writer committed is there, and the next writer seals it") {
  const TempDir session;
  const pid_t child = ::fork();
  if (child == 0) {
    SessionBuilder builder(session.path());
    builder.add({.samples = 5});
    builder.commit(0, kSecond);
    ::raise(SIGKILL);
  }
  ::waitpid(child, nullptr, 0);
  REQUIRE(segments_of(session).at(0).stage == Stage::kLive);
  CHECK(samples_in(session.path()) == 5);
  const SessionBuilder next(session.path());
  CHECK(segments_of(session).at(0).stage == Stage::kFine);
  CHECK(samples_in(session.path()) == 5);
}

TEST_CASE("readers count each sample once while segments are sealed and merged") {
  const TempDir session;
  SessionBuilder builder(session.path());
  std::atomic<std::uint64_t> begun = 0;
  std::atomic<std::uint64_t> committed = 0;
  constexpr std::uint64_t kRounds = 24;
  std::jthread writer([&] {
    for (Nanoseconds at = 0; begun < kRounds; at += 20 * kMinute) {
      ++begun;
      builder.add({.at = at});
      builder.commit(at, at + kSecond);
      builder.seal();
      keep_house(session.path(), {}, kNoon + at, {});
      ++committed;
    }
  });
  while (committed < kRounds) {
    const std::uint64_t least = committed;
    const std::uint64_t seen = samples_in(session.path());
    REQUIRE((seen >= least && seen <= begun));
  }
  CHECK(samples_in(session.path()) == kRounds);
}

TEST_CASE("segments are as readable as their directory, and no more") {
  const mode_t directory_mode = GENERATE(0700, 0750, 0755);
  const TempDir session;
  make_directories(session / "samples");
  ::chmod((session / "samples").c_str(), directory_mode);
  write_one_segment(session);
  struct stat status {};
  ::stat(segments_of(session).at(0).path.c_str(), &status);
  CHECK((status.st_mode & 0777) == (directory_mode & 0644));
}

TEST_CASE("a damaged segment is named, and not read in part") {
  const TempDir session;
  write_one_segment(session);
  const std::string path = segments_of(session).at(0).path;
  std::string bytes = read_file(path);
  SECTION("cut short") { bytes.resize(bytes.size() / 2); }
  SECTION("empty") { bytes.clear(); }
  SECTION("another kind of file") { bytes.assign(9000, 'x'); }
  SECTION("overwritten within") { bytes.replace(bytes.size() / 2, 8, "12345678"); }
  write_file(path, bytes);
  CHECK_THAT(why_unloadable(session.path()), Catch::Contains(path + " is damaged"));
}

TEST_CASE("a segment of a newer format is neither read nor added to") {
  const TempDir session;
  write_one_segment(session);
  Database(segments_of(session).at(0).path, Database::Access::kWrite)
      .execute(fmt::format("PRAGMA user_version = {}", kFormatVersion + 1));
  CHECK_THAT(why_unloadable(session.path()), Catch::Contains("newer oprof"));
  CHECK_THROWS_WITH(SessionBuilder(session.path()), Catch::Contains("newer oprof"));
}

}  // namespace
}  // namespace oprof::test
