#include "libop/model/machines.h"

#include "report/analysis/load.h"
#include "report/analysis/tunables.h"
#include "tests/support/catch.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

struct RecordedBoot {
  std::string name;
  int from = 0;  // In seconds, as is `to`.
  int to = 0;
};

// Each has 2 CPUs, a process that does not end, and a swappiness of its own.
Profile load_boots(const std::vector<RecordedBoot>& boots) {
  const TempDir session;
  std::uint32_t pid = 100;
  for (const auto& [name, from, to] : boots) {
    Recording recording = daemon_recording(name);
    recording.host.boot_id = std::to_string(++pid);
    SessionBuilder builder(session.path(), recording);
    builder.add({.at = from * kSecond, .pid = pid});
    builder.slice.processes.push_back({.pid = pid, .start = kNoon});
    builder.slice.tunables.push_back(
        {.time = kNoon + from * kSecond, .name = "vm.swappiness", .value = std::to_string(pid)});
    builder.commit(from * kSecond, to * kSecond);
  }
  return load(session.path(), "", {.threads = true, .processes = true, .tunables = true});
}

auto alive_in(const Profile& profile) {
  return std::ranges::count(profile.processes, 0, &Process::end);
}

TEST_CASE("machines that share a name are not one that restarts") {
  const Profile profile = load_boots({{"board", 0, 60}, {"board", 1, 61}, {"board", 2, 62}});
  CHECK(machines_among(profile.hosts).size() == 3);
  CHECK(cpu_count(profile) == 6);
  CHECK(alive_in(profile) == 3);
  CHECK(tunable_changes(profile).empty());
  CHECK_THAT(profile.notices.at(0), Catch::Contains("3 are board"));
}

TEST_CASE("a machine that restarts is one, even if its clock then is a little behind") {
  const Profile profile = load_boots({{"board", 0, 60}, {"board", 55, 120}, {"board", 130, 140}});
  CHECK(machines_among(profile.hosts).size() == 1);
  CHECK(cpu_count(profile) == 2);
  CHECK(alive_in(profile) == 1);
  CHECK(tunable_changes(profile).size() == 2);
  CHECK(profile.notices.empty());
}

TEST_CASE("a machine that gets another name has no more CPUs than before") {
  CHECK(cpu_count(load_boots({{"localhost", 0, 60}, {"web1", 70, 120}})) == 2);
}

}  // namespace
}  // namespace oprof::test
