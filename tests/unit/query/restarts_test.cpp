#include <set>

#include "libop/model/readings.h"
#include "tests/support/catch.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

// Processes 100 and 200 run for 2 s. After a gap, a second recorder finds `survivors` in /proc.
void record_twice(const std::string& directory, const std::string& second_boot,
                  const std::vector<std::uint32_t>& survivors) {
  const auto record = [&](const std::string& boot, const std::vector<std::uint32_t>& pids,
                          WallTime start, Nanoseconds from) {
    Recording recording = daemon_recording();
    recording.host.boot_id = boot;
    SessionBuilder builder(directory, recording);
    for (const std::uint32_t pid : pids) {
      builder.add({.at = from, .pid = pid});
      builder.slice.processes.push_back({.pid = pid, .start = start, .cpu_time = 1});
      builder.slice.memory.push_back(
          {.pid = pid, .start = start, .readings = {{kNoon + from, 4096}}});
    }
    for (Task& task : builder.slice.tasks) task.process_start = start;
    builder.commit(from, from + 2 * kSecond);
    builder.seal();
  };
  record("first", {100, 200}, kNoon + 14 * kMillisecond, 0);
  record(second_boot, survivors, kNoon, kMinute);
}

constexpr Detail kLives{.threads = true, .processes = true, .memory = true};

template <typename Life>
std::map<std::uint32_t, WallTime> ends_of(const std::vector<Life>& lives) {
  std::map<std::uint32_t, WallTime> ends;
  for (const Life& life : lives) CHECK(ends.emplace(life.pid, life.end).second);
  return ends;
}

TEST_CASE("a process that outlives its recorder is one, and one that ends in between has ended") {
  const TempDir session;
  record_twice(session.path(), "first", {100});
  const Profile profile = load(session.path(), "", kLives);
  const std::map<std::uint32_t, WallTime> ends = {{100, 0}, {200, kNoon + 2 * kSecond}};
  CHECK(ends_of(profile.processes) == ends);
  CHECK(ends_of(profile.memory) == ends);

  const auto starts_with = [&](const Detail& detail) {
    std::set<WallTime> starts;
    for (const Task& task : load(session.path(), "", detail).tasks)
      starts.insert(task.process_start);
    return starts;
  };
  CHECK(starts_with({.threads = true}) == std::set{kNoon + 14 * kMillisecond});
  CHECK(starts_with({.threads = true, .apart_by_recorder = true}).size() == 2);
}

TEST_CASE("a process's memory is one also if it ends under its second recorder") {
  const auto read_at = [](WallTime start, WallTime time, WallTime end, const char* name) {
    return ProcessMemory{
        .pid = 7, .start = start, .name = name, .readings = {{time, 1}}, .end = end};
  };
  const WallTime end = kNoon + 2 * kMinute;
  MachineReadings readings{{read_at(kNoon + 4 * kMillisecond, kNoon + kSecond, 0, "old"),
                            read_at(kNoon, kNoon + kMinute, end, "new")}};
  readings.merge();
  REQUIRE(readings.memory.size() == 1);
  CHECK(readings.memory[0].end == end);
  CHECK(readings.memory[0].name == "new");
  CHECK(readings.memory[0].readings.size() == 2);
}

TEST_CASE("no process outlives a reboot") {
  const TempDir session;
  record_twice(session.path(), "second", {300});
  const Profile profile = load(session.path(), "", kLives);
  const WallTime reboot = kNoon + 2 * kSecond;
  const std::map<std::uint32_t, WallTime> ends = {{100, reboot}, {200, reboot}, {300, 0}};
  CHECK(ends_of(profile.processes) == ends);
  CHECK(ends_of(profile.memory) == ends);
}

}  // namespace
}  // namespace oprof::test
