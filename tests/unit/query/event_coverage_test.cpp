#include "libop/query/event_coverage.h"

#include "libop/store/coarsen.h"
#include "libop/store/segment_file.h"
#include "tests/support/catch.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

TEST_CASE("the time in which a timer was off stays known in coarse history") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.names.event({.name = "CPU_CLOCK", .kind = EventKind::kCpuClock});  // Of other settings.
  for (const Nanoseconds from : {0 * kSecond, 4 * kSecond, 8 * kSecond}) {
    const bool is_on = from != 4 * kSecond;
    if (is_on) builder.add({.at = from});
    builder.slice.events = {is_on ? "TIMER" : "OFF_CPU"};
    builder.commit(from, from + 4 * kSecond);
  }
  builder.seal();
  if (GENERATE(false, true))
    coarsen_segments(list_segments(SessionPaths{session.path()}.current()), [] { return false; });
  const std::vector<TimeRange> on = {{kNoon, kNoon + 4 * kSecond},
                                     {kNoon + 8 * kSecond, kNoon + 12 * kSecond}};
  const Profile profile = load(session.path(), "", {.cpu_time = true});
  CHECK(profile.coverage.size() == 1);
  CHECK(coverage_of(profile, 0) == on);
  CHECK(profile.timed_coverage == on);
  const auto only_with = [&](const std::vector<std::string_view>& events) {
    return load(session.path(), "", {.only_with = events}).coverage;
  };
  CHECK(only_with({"TIMER"}) == on);
  CHECK(only_with({"TIMER", "OFF_CPU"}) == on);
  CHECK(only_with({"LOCK_WAIT"}) == profile.coverage);
}

TEST_CASE("a report of stacks says if some of its time had none") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.add({});
  builder.commit(0, kSecond);
  builder.add({.at = kSecond});
  builder.slice.counts.back().event = builder.names.event({.name = "TIMER", .count = kMillisecond});
  builder.commit(kSecond, 2 * kSecond);
  CHECK_THAT(load(session.path(), "", {.stacks = true}).notices.at(0),
             Catch::Contains("without stacks"));
  CHECK(load(session.path(), between(0, kSecond), {.stacks = true}).notices.empty());
  CHECK(load(session.path()).notices.empty());
}

TEST_CASE("CPU time comes from each slice's own clock, whatever the one before has left in it") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.add({.samples = 10});
  builder.slice.events = {"TIMER"};
  builder.commit(0, kSecond);
  builder.add({.at = kSecond});
  Count clock = builder.slice.counts.back();
  clock.event = builder.names.event({.name = "CPU_CLOCK", .kind = EventKind::kCpuClock});
  clock.weight = 500 * kMillisecond;
  builder.slice.counts.push_back(clock);
  builder.slice.events = {"page-faults", "CPU_CLOCK"};
  builder.commit(kSecond, 2 * kSecond);
  builder.seal();
  if (GENERATE(false, true))
    coarsen_segments(list_segments(SessionPaths{session.path()}.current()), [] { return false; });
  std::uint64_t time = 0;
  for (const Count& count : load(session.path(), "", {.cpu_time = true}).cpu_time)
    time += count.weight;
  CHECK(time == 510 * kMillisecond);
}

}  // namespace
}  // namespace oprof::test
