#include <fmt/format.h>

#include <list>
#include <random>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/store/retention.h"
#include "libop/store/segment_list.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

void copy_selection(const TempDir& from, const std::string& words, const TempDir& to) {
  const std::vector<std::string_view> views = split_words(words);
  open_profiles(parse_specification({views.begin(), views.end()}), {.directory = {from.path()}})
      .copy_to({to.path()});
}

// Two minutes of three programs, in slices that end inside ticks and with a count that comes late.
std::vector<Hits> record_two_minutes(const TempDir& session) {
  std::vector<Hits> all;
  SessionBuilder builder(session.path());
  constexpr Nanoseconds kLength = 4050 * kMillisecond;
  for (int number = 0; number < 30; ++number) {
    const Nanoseconds begin = number * kLength;
    for (const Nanoseconds at : {begin, begin + 2 * kSecond, std::max(begin - kSecond, 0L)}) {
      const auto which = static_cast<std::uint32_t>(all.size() % 7 % 3);
      all.push_back({.at = round_down(at, kTick),
                     .program = fmt::format("/bin/p{}", which),
                     .stack = {fmt::format("f{}", all.size())},
                     .pid = 100 + which,
                     .cpu = static_cast<std::uint32_t>(all.size() % 2)});
      builder.add(all.back());
    }
    builder.slice.losses = {{LossCause::kRingFull, 1}};
    builder.commit(begin, begin + kLength);
    if (number % 10 == 9) builder.seal();
  }
  return all;
}

TEST_CASE("copies of any parts of a recording add up to each sample once") {
  const TempDir session;
  const std::vector<Hits> all = record_two_minutes(session);
  const TempDir coarse;
  output_of(fmt::format("cp -r {}/samples .", quote(session.path())), coarse.path());
  keep_house(coarse.path(), {}, kNoon + kDay, {});
  std::mt19937 random(GENERATE(range(1U, 13U)));

  std::map<std::string, std::uint64_t> expected;
  std::list<TempDir> copies;
  std::vector<std::string> paths;
  for (int copy = 0; copy < 4; ++copy) {
    const bool from_coarse = random() % 3 == 0;
    // Whole minutes of the coarse one, since its steps cannot be split.
    const Nanoseconds unit = from_coarse ? kMinute : kTick;
    const Nanoseconds begin = round_down(random() % 100 * kSecond + kTick, unit);
    const Nanoseconds end = round_down(begin + kMinute + random() % 300 * kTick, unit);
    const unsigned tag = random() % 4;
    const std::string words[] = {"", "comm:p0,p1", "image:p1,p2", "cpu:1"};
    copy_selection(from_coarse ? coarse : session, between(begin, end) + " " + words[tag],
                   copies.emplace_back());
    paths.push_back(copies.back().path());
    for (const Hits& hits : all) {
      const bool tagged[] = {true, hits.pid != 102, hits.pid != 100, hits.cpu == 1};
      if (tagged[tag] && hits.at >= begin && hits.at < end) expected[hits.stack[0]] = 1;
    }
  }
  const Profile profile = load(session.path(), "session:" + join(paths, ","));
  CHECK(by_function(profile) == expected);
  CHECK(profile.recorded_samples == expected.size());
}

TEST_CASE("a copied profile or segment adds no sample, loss or time") {
  const TempDir session;
  const std::size_t samples = record_two_minutes(session).size();
  const Profile alone = load(session.path());
  const std::string command = GENERATE(
      "cp -r current other", "mkdir other; cp current/1798200000* current/backup.db",
      "mkdir other; cp current/1798200000* current/1798200000-1798200041-fine-0123456789ab.db");
  output_of(command, session / "samples");
  for (int round = 0; round < 2; ++round) {
    const Profile profile = load(session.path(), "session:current,other");
    CHECK(samples_in(session.path(), "session:current,other") == samples);
    CHECK(profile.losses == alone.losses);
    CHECK(profile.coverage == alone.coverage);
    CHECK(list_profiles(session.path()).at(0).samples == samples);
    keep_house(session.path(), {}, kNoon + kDay, {});
  }
}

TEST_CASE("where a fine copy has the same time as a coarse one, its ticks are read") {
  const TempDir session;
  record_two_minutes(session);
  const TempDir fine;
  copy_selection(session, "", fine);
  keep_house(session.path(), {}, kNoon + kDay, {});
  REQUIRE(load(session.path()).coarsest_step == kMinute);
  CHECK(load(session.path(), "session:current," + fine.path()).coarsest_step == kTick);
}

TEST_CASE("a time that the clock went through twice holds both passes, in copies too") {
  const TempDir session;
  {
    SessionBuilder builder(session.path());
    for (const std::uint64_t samples : {1, 2}) {
      builder.add({.samples = samples});
      builder.commit(0, kSecond);
      builder.seal();
    }
  }
  const TempDir copy;
  copy_selection(session, "", copy);
  CHECK(samples_in(session.path()) == 3);
  CHECK(samples_in(copy.path()) == 3);
  keep_house(session.path(), {}, kNoon + kDay, {});
  CHECK(samples_in(session.path(), "session:current," + copy.path()) == 3);
}

TEST_CASE("a copy of some processes has nobody else's command line") {
  const TempDir session;
  {
    Recording recording = daemon_recording();
    recording.command = "sh -c secret";
    recording.system_wide = false;
    SessionBuilder builder(session.path(), recording);
    const auto process = [&](std::uint32_t pid, std::uint32_t parent, const std::string& name) {
      builder.slice.processes.push_back(
          {.pid = pid, .start = kNoon, .parent_pid = parent, .name = name, .command_line = name});
    };
    process(10, 1, "sh");
    process(11, 10, "other");
    process(12, 10, "db");
    process(13, 10, "later");  // What `other` went on to exec.
    builder.add({.program = "/bin/other", .pid = 11});
    builder.add({.program = "/bin/db", .pid = 12});
    builder.add({.program = "/bin/other", .pid = 13});
    builder.commit(0, kSecond);
  }
  const auto told_by = [&](const std::string& words) {
    const TempDir copy;
    copy_selection(session, words, copy);
    const Profile profile = load(copy.path(), "", {.processes = true});
    std::string told = profile.command;
    for (const Process& process : profile.processes) {
      told += fmt::format(" {}:{}", process.pid, process.command_line);
    }
    return told;
  };
  CHECK(told_by("") == "sh -c secret 10:sh 11:other 12:db 13:later");
  CHECK(told_by("image:other") == " 10: 11:other 13:");
  CHECK(told_by("comm:db") == " 10: 12:db");
  CHECK(told_by("tree:12") == " 10: 12:db");
}

TEST_CASE("a copy of one process and one event has all of its life, and claims no CPU time") {
  const TempDir session;
  for (const Nanoseconds from : {0 * kMinute, kMinute}) {
    // The second recorder knows the start only roughly.
    const WallTime start = kNoon + (from == 0 ? 14 : 10) * kMillisecond;
    SessionBuilder builder(session.path());
    builder.slice.processes = {{.pid = 10, .start = kNoon, .name = "sh"},
                               {.pid = 100, .start = start, .parent_pid = 10, .name = "app"}};
    if (from != 0) builder.slice.processes[1].end = kNoon + 90 * kSecond;
    builder.add({.at = from, .program = "/bin/sh", .pid = 10});
    builder.add({.at = from, .samples = 3});
    builder.slice.tasks.back().process_start = start;
    Count wait = builder.slice.counts.back();
    wait.event = builder.names.event({.name = "OFF_CPU", .kind = EventKind::kOffCpu});
    builder.slice.counts.push_back(wait);
    builder.slice.events = {"TIMER", "OFF_CPU"};
    builder.commit(from, from + 40 * kSecond);
  }
  const TempDir copy;
  copy_selection(session, "comm:app event:OFF_CPU", copy);
  const Profile profile =
      load(copy.path(), "", {.threads = true, .processes = true, .cpu_time = true});
  REQUIRE(profile.events.size() == 1);
  REQUIRE(profile.processes.size() == 1);
  CHECK(profile.processes[0].end == kNoon + 90 * kSecond);
  CHECK(profile.timed_coverage.empty());

  const TempDir timed;
  copy_selection(session, "comm:app event:TIMER", timed);
  for (const std::string& both :
       {copy.path() + "," + timed.path(), timed.path() + "," + copy.path()})
    CHECK(samples_in(session.path(), "event:TIMER session:" + both) == 6);
}

TEST_CASE("a clock beside other events gives CPU time, and is no event") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.add({.samples = 3});
  Count& cycles = builder.slice.counts.front();
  cycles.event = builder.names.event({.name = "cycles", .kind = EventKind::kHardware});
  Count clock = cycles;
  clock.event = builder.names.event({.name = "CPU_CLOCK", .kind = EventKind::kCpuClock});
  clock.samples = 0;
  clock.weight = 40 * kMillisecond;
  builder.slice.counts.push_back(clock);
  builder.commit(0, kSecond);
  const TempDir copy;
  copy_selection(session, "event:cycles", copy);
  for (const std::string& path : {session.path(), copy.path()}) {
    const Profile profile = load(path, "event:all", {.cpu_time = true});
    REQUIRE(profile.events.size() == 1);
    CHECK(profile.counts.size() == 1);
    CHECK(profile.cpu_time.at(0).weight == 40 * kMillisecond);
    CHECK(profile.timed_coverage == profile.coverage);
  }
}

TEST_CASE("only a recorder's own word on who owned a binary is believed") {
  const TempDir session;
  SessionBuilder builder(session.path());
  builder.add({});
  builder.names.edit_image(1).owner_uid = 0;
  builder.commit(0, kSecond);
  const TempDir copy;
  copy_selection(session, "", copy);
  CHECK(load(session.path()).images.at(1).owner_uid == 0);
  CHECK(load(copy.path()).images.at(1).owner_uid == kUnknownOwner);
}

}  // namespace
}  // namespace oprof::test
