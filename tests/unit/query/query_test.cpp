#include "libop/base/files.h"
#include "libop/store/segment_list.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

// Each count is a power of two, so a total says exactly which were chosen.
void record_three_programs(const TempDir& session) {
  SessionBuilder builder(session.path());
  const std::string unit = "/system.slice/web.service";
  builder.add({.program = "/opt/web", .samples = 1, .pid = 10, .cgroup = unit});
  builder.add(
      {.program = "/opt/web", .image = "/lib/libc.so", .samples = 2, .pid = 10, .cgroup = unit});
  builder.add({.at = kTick, .program = "/opt/db", .samples = 4, .pid = 11, .cpu = 1});
  builder.add(
      {.at = kTick, .program = "/opt/db", .image = "/lib/libc.so", .samples = 8, .pid = 11});
  builder.add({.at = 2 * kTick, .program = "/opt/cron", .samples = 16, .pid = 12});
  builder.slice.processes = {{.pid = 5, .start = kNoon - kSecond, .parent_pid = 1},
                             {.pid = 10, .start = kNoon, .parent_pid = 5},
                             {.pid = 11, .start = kNoon, .parent_pid = 10},
                             {.pid = 12, .start = kNoon, .parent_pid = 1}};
  builder.commit(0, kSecond);
}

TEST_CASE("each tag chooses its samples") {
  const TempDir session;
  record_three_programs(session);
  const std::pair<std::string, std::uint64_t> cases[] = {{"", 31},
                                                         {"image:/opt/web", 3},
                                                         {"image://opt/web", 3},
                                                         {"web", 3},
                                                         {"image:/lib/libc.so", 10},
                                                         {"*/d?,cron", 28},
                                                         {"image:web lib-image:*libc*", 2},
                                                         {"image-exclude:*libc*,cron", 5},
                                                         {"lib-image-exclude:/opt/*", 10},
                                                         {"cpu:1", 4},
                                                         {"tgid:10,12", 19},
                                                         {"tree:5", 15},
                                                         {"tree:11", 12},
                                                         {"comm:c*", 16},
                                                         {"cgroup:web", 3},
                                                         {"cgroup:/system.slice", 3},
                                                         {"cgroup:*.service", 3},
                                                         {"host:alp*", 31},
                                                         {"host:beta", 0},
                                                         {"event:timer count:1000000", 31},
                                                         {"event:CYCLES", 0},
                                                         {between(kTick, 2 * kTick), 12}};
  for (const auto& [words, samples] : cases) {
    INFO(words);
    CHECK(samples_in(session.path(), words) == samples);
  }
}

TEST_CASE("a program is found through a symbolic link to it") {
  const TempDir session;
  output_of("touch program && ln -s program link", session.path());
  SessionBuilder builder(session.path());
  builder.add({.program = session / "program", .samples = 2});
  builder.add({});
  builder.commit(0, kSecond);
  CHECK(samples_in(session.path(), "image:" + session / "link") == 2);
}

TEST_CASE("an event is one column across a change of rate, and keeps its weights") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.add({.samples = 10, .period = kMillisecond});
  builder.commit(0, kSecond);
  builder.seal();
  builder.add({.at = kMinute, .samples = 1, .period = 10 * kMillisecond});
  builder.slice.losses = {{LossCause::kRingFull, 7}};
  builder.commit(kMinute, kMinute + kSecond);
  const Profile profile = load(session.path());
  REQUIRE(profile.events.size() == 1);
  CHECK(profile.events[0].count == 10 * kMillisecond);
  REQUIRE(profile.counts.size() == 1);
  CHECK(profile.counts[0].samples == 11);
  CHECK(profile.counts[0].weight == 20 * kMillisecond);
  CHECK(profile.losses == std::vector<Loss>{{LossCause::kRingFull, 7}});
  CHECK(profile.coverage.size() == 2);
}

TEST_CASE("lost waits and allocations are told from lost samples of a CPU") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.add({.samples = 10});
  builder.slice.losses = {
      {LossCause::kRingFull, 7}, {LossCause::kExactEvents, 900}, {LossCause::kHeapAllocations, 30}};
  builder.commit(0, kSecond);
  const Profile profile = load(session.path());
  REQUIRE(profile.lossy_ranges.size() == 1);
  CHECK(profile.lossy_ranges[0].lost == 937);
  CHECK(profile.lossy_ranges[0].lost_on_cpus() == 7);
}

TEST_CASE("an empty result says why, and what there is") {
  const TempDir session;
  const auto explanation = [&](const std::string& words) {
    try {
      std::ignore = load(session.path(), words);
    } catch (const Error& error) {
      return error.describe();
    }
    return std::string();
  };
  CHECK_THAT(explanation(""), Catch::Contains("never started"));
  record_three_programs(session);
  CHECK_THAT(explanation("image:nginx"),
             Catch::Contains("too strict") && Catch::Contains("/opt/cron, /opt/db, /opt/web"));
  CHECK_THAT(explanation(between(kHour, kDay)), Catch::Contains("from " + format_time(kNoon)));
  CHECK_THAT(explanation("session:old"), Catch::Contains("it holds: current"));
  make_directories(session / "samples/legacy/{root}");
  CHECK_THAT(explanation("session:legacy"), Catch::Contains("OProfile's sample files"));
}

TEST_CASE("a copy holds what was chosen, and no other names") {
  const TempDir session;
  const TempDir copy;
  record_three_programs(session);
  open_profiles(parse_specification({"image:db"}), {.directory = {session.path()}})
      .copy_to({copy.path()});
  const Profile profile = load(copy.path(), "", Detail::everything());
  CHECK(by_function(profile).at("work") == 12);
  CHECK(samples_in(copy.path(), "tree:5 cpu:1") == 4);
  CHECK(open_segments(copy / "samples/current").list.at(0).open()->images().size() == 3);
}

}  // namespace
}  // namespace oprof::test
