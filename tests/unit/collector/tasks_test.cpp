#include <fmt/format.h>

#include "daemon/tasks/procfs_reader.h"
#include "daemon/tasks/task_follower.h"
#include "libop/base/files.h"
#include "tests/support/catch.h"
#include "tests/support/temp_dir.h"

namespace oprof::test {
namespace {

constexpr std::uint32_t kShell = 5'000'000;  // Above any real pid.
constexpr std::uint32_t kChild = kShell + 1;
constexpr std::uint32_t kThread = kShell + 2;
constexpr std::uint64_t kShellCode = 0x1000;
constexpr std::uint64_t kOtherCode = 0x8000;

// A table over a /proc of our own, in which a shell runs.
struct World {
  explicit World(std::uint32_t root_pid = 0, std::function<Nanoseconds()> last_cgroup_move = {})
      : table({.reader = open_process_reader(Procfs(proc.path())),
               .root_pid = root_pid,
               .last_cgroup_move = std::move(last_cgroup_move),
               .patience = kMinute},
              images) {
    table.set_clock_offset(wall_now() - monotonic_now());
    show(kShell, 1, "sh", kShellCode);
    survey.take_census(tick());
    survey.await_answers(kMinute);
    tidy(clock);
    clock = monotonic_now();
  }

  Nanoseconds tick() { return clock += kMillisecond; }
  void tidy(Nanoseconds now) {
    survey.ask_what_is_due(now);
    survey.await_answers(kMinute);
    table.forget_ended(now);
  }

  void show(std::uint32_t pid, std::uint32_t parent, const std::string& name,
            std::uint64_t code) const {
    const std::string folder = std::to_string(pid);
    proc.write(folder + "/stat",
               fmt::format("{} ({}) S {} 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 1 0 5", pid, name, parent));
    proc.write(folder + "/status", fmt::format("Name:\t{}\nPPid:\t{}\n", name, parent));
    proc.write(folder + "/maps",
               fmt::format("{:x}-{:x} r-xp 00000000 08:01 7 /bin/{}\n", code, code + 0x1000, name));
    proc.write(folder + "/cmdline", name + std::string("\0-x\0", 4));
    proc.write(folder + "/cgroup", "0::/" + name + ".service\n");
  }
  void fork(std::uint32_t parent, std::uint32_t child) {
    follower.on_fork({child, parent, child, parent}, tick());
  }
  void clone(std::uint32_t pid, std::uint32_t tid) {
    follower.on_fork({pid, pid, tid, pid}, tick());
  }
  void exec(std::uint32_t pid, std::string_view name) {
    follower.on_comm({pid, pid, name, true}, tick());
    follower.on_mmap({.time = tick(),
                      .pid = pid,
                      .tid = pid,
                      .start = kOtherCode,
                      .length = 0x1000,
                      .path = "/bin/other"});
  }
  void exit(std::uint32_t pid, std::uint32_t tid) { follower.on_exit({pid, 0, tid, 0}, tick(), 0); }

  TrackedThread* locate(std::uint32_t pid, std::uint32_t tid) {
    follower.locate(pid, tid, 0, tick());
    survey.await_answers(kMinute);
    return follower.locate(pid, tid, 0, clock);
  }
  TaskIdentity who(std::uint32_t pid, std::uint32_t tid) {
    TrackedThread& thread = *locate(pid, tid);
    while (survey.cgroup_of(*thread.process, thread.tid, clock, 0) == nullptr) {
      survey.await_answers(kMinute);
    }
    return *thread.identity_in(thread.process->cgroup);
  }
  bool maps(std::uint32_t pid, std::uint64_t address) {
    return locate(pid, pid)->process->space.find(address) != nullptr;
  }
  std::vector<Process> records_of(std::uint32_t pid) {
    std::vector<Process> all = table.take_processes(false, false);
    std::erase_if(all, [&](const Process& process) { return process.pid != pid; });
    return all;
  }

  TempDir proc;
  Nanoseconds clock = monotonic_now();
  ImageRegistry images{{.offline = true}};
  TaskTable table;
  TaskSurvey survey{table};
  TaskFollower follower{table, survey};
};

TEST_CASE("a child has its parent's code, name and cgroup until it calls exec") {
  World world;
  world.fork(kShell, kChild);
  CHECK(world.maps(kChild, kShellCode));
  CHECK(world.who(kChild, kChild).comm == "sh");
  CHECK(path_in(world.who(kChild, kChild).cgroup) == "/sh.service");

  world.exec(kChild, "cc1");
  CHECK((!world.maps(kChild, kShellCode) && world.maps(kChild, kOtherCode)));
  CHECK(world.who(kChild, kChild).comm == "cc1");
  CHECK((world.maps(kShell, kShellCode) && !world.maps(kShell, kOtherCode)));
}

TEST_CASE("a process's record has its parent, life, CPU time and command line") {
  World world;
  world.fork(kShell, kChild);
  world.exec(kChild, "cc1");
  world.tidy(world.tick());  // The arguments are not in place yet.
  world.show(kChild, kShell, "cc1", kOtherCode);
  world.tidy(world.tick());
  world.follower.on_comm({kChild, kChild, "renamed", false}, world.tick());
  world.clone(kChild, kThread);
  world.exit(kChild, kThread);
  world.exit(kChild, kChild);
  world.follower.on_account({kThread, 30});
  world.follower.on_account({kChild, 12});

  const Process process = world.records_of(kChild).at(0);
  CHECK(process.parent_pid == kShell);
  CHECK(process.name == "cc1");
  CHECK(process.command_line == std::string("cc1\0-x", 6));
  CHECK(process.end - process.start == 8 * kMillisecond);
  CHECK(process.cpu_time == 42);
}

TEST_CASE("ended threads stay known for a second, but fewer of them in a storm") {
  const auto [threads, known_later] =
      GENERATE(table<std::uint32_t, std::uint32_t>({{1000, 1000}, {50'000, 1 << 15}}));
  constexpr std::uint32_t kFirst = 1'000'000;
  World world;
  const Nanoseconds end = world.tick() + kMinute;
  world.table.forget_ended(end);
  const ProcessPointer shell = world.table.process(kShell);
  for (std::uint32_t tid = kFirst; tid < kFirst + threads; ++tid) {
    world.table.end_thread(world.table.add_thread(shell, tid, end), end);
  }
  const auto known_after = [&, all = threads](Nanoseconds delay) {
    world.table.forget_ended(end + delay);
    std::uint32_t known = 0;
    for (std::uint32_t tid = kFirst; tid < kFirst + all; ++tid) {
      known += world.table.thread(tid) != nullptr ? 1 : 0;
    }
    return known;
  };
  CHECK(known_after(200 * kMillisecond) == threads);
  CHECK(known_after(900 * kMillisecond) == known_later);
  CHECK(known_after(1100 * kMillisecond) == 0);
}

TEST_CASE("no CPU time is stored while a thread's is missing, or if it may be a tenth short") {
  const auto [accounts, expected] = GENERATE(table<std::vector<ThreadAccount>, Nanoseconds>({
      {std::vector<ThreadAccount>(), -1},
      {{{kThread, 30}}, -1},
      {{{kThread, 30, 4}, {kChild, 49, 4}}, -1},
      {{{kThread, 30, 4}, {kChild, 50, 4}}, 80},
      {{{kThread, 30, 4}, {kChild, 0, 4}, {kChild, 10, -4, /*corrects=*/true}}, 40},
  }));
  World world;
  world.fork(kShell, kChild);
  world.clone(kChild, kThread);
  world.exit(kChild, kThread);
  world.exit(kChild, kChild);
  for (const ThreadAccount& account : accounts) world.follower.on_account(account);
  CHECK(world.records_of(kChild).at(0).cpu_time == expected);
}

TEST_CASE("a cgroup is read again after a move, or after a while if moves are not told") {
  Nanoseconds last_move = 0;
  const bool told = GENERATE(true, false);
  World world(0, told ? std::function([&] { return last_move; }) : nullptr);
  const auto cgroup = [&] { return std::string(path_in(world.who(kShell, kShell).cgroup)); };
  CHECK(cgroup() == "/sh.service");
  world.proc.write(std::to_string(kShell) + "/cgroup", "0::/other.service\n");
  world.clock += kMinute;
  CHECK(cgroup() == (told ? "/sh.service" : "/other.service"));
  last_move = world.tick();
  CHECK(cgroup() == "/other.service");
}

TEST_CASE("a reused pid is another process, even if the exit was not seen") {
  World world;
  world.fork(kShell, kChild);
  world.exec(kChild, "first");
  const WallTime first_start = world.who(kChild, kChild).process_start;
  if (GENERATE(true, false)) world.exit(kChild, kChild);
  world.fork(kShell, kChild);

  CHECK(world.who(kChild, kChild).process_start > first_start);
  CHECK_FALSE(world.maps(kChild, kOtherCode));
  world.tidy(world.clock += kMinute);
  const std::vector<Process> both = world.records_of(kChild);
  REQUIRE(both.size() == 2);
  CHECK((both[0].end != 0 && both[1].end == 0));
  CHECK(world.maps(kChild, kShellCode));
}

TEST_CASE("a process outlives its first thread") {
  World world;
  world.fork(kShell, kChild);
  world.clone(kChild, kThread);
  world.exit(kChild, kChild);
  world.tidy(world.clock += kMinute);
  CHECK(world.records_of(kChild).at(0).end == 0);
  CHECK(world.locate(kChild, kThread)->process->space.find(kShellCode) != nullptr);

  SECTION("and ends with its last") {
    world.exit(kChild, kThread);
    CHECK_FALSE(world.locate(kChild, kThread)->live);
  }
  SECTION("and a thread that calls exec takes the first one's place") {
    world.exec(kChild, "next");
    CHECK(world.who(kChild, kChild).comm == "next");
    world.exit(kChild, kChild);
  }
  CHECK(world.records_of(kChild).at(0).end != 0);
  world.tidy(world.clock += kMinute);
  CHECK((world.table.processes().size() == 1 && world.table.thread_count() == 1));
}

TEST_CASE("a sample after the exit record still belongs to its process") {
  World world(kShell);
  world.fork(kShell, kChild);
  world.exec(kChild, "big");
  world.exit(kChild, kChild);
  CHECK(world.who(kNoTask, kNoTask).comm == "big");
  for (int second = 0; second < 10; ++second) {
    world.tidy(world.clock += kSecond / 2);
    REQUIRE(world.locate(kChild, kChild) != nullptr);
  }
  CHECK(world.locate(kNoTask, kNoTask) == nullptr);
}

TEST_CASE("a target is its process and the descendants, and nobody else") {
  World world(kShell);
  world.show(kThread, 1, "stranger", kOtherCode);
  world.fork(kShell, kChild);
  world.fork(kChild, kChild + 10);
  world.fork(kThread, kThread + 10);
  CHECK(world.locate(kChild + 10, kChild + 10) != nullptr);
  CHECK(world.locate(kThread, kThread) == nullptr);
  CHECK(world.locate(kThread + 10, kThread + 10) == nullptr);
  CHECK(world.locate(0, 0) == nullptr);

  world.exit(kChild, kChild);
  world.fork(kThread, kChild);
  CHECK(world.locate(kChild, kChild) == nullptr);
}

TEST_CASE("after records were lost, /proc is trusted over what was known") {
  World world(GENERATE(0U, kShell));
  world.fork(kShell, kChild);
  world.fork(kShell, kChild + 10);
  world.survey.on_overflow(world.tick());
  world.show(kChild, kShell, "unseen", kOtherCode);
  world.show(kThread, kShell, "newcomer", kOtherCode);

  CHECK(world.who(kChild, kChild).comm == "unseen");
  CHECK((world.maps(kChild, kOtherCode) && !world.maps(kChild, kShellCode)));
  CHECK_FALSE(world.maps(kChild + 10, kShellCode));  // Gone, and it may have called exec.
  world.tidy(world.clock += 2 * kSecond);
  CHECK(world.who(kThread, kThread).comm == "newcomer");
  CHECK(world.records_of(kChild + 10).at(0).end != 0);
}

TEST_CASE("a fork storm leaves nothing behind") {
  World world;
  for (std::uint32_t i = 0; i < 20'000; ++i) {
    const std::uint32_t pid = kChild + i % 5000;
    world.fork(kShell, pid);
    world.exit(pid, pid);
    world.tidy(world.clock);
    if (world.table.processes().size() > 1100) FAIL("processes pile up");
  }
  world.tidy(world.clock += kMinute);
  CHECK((world.table.processes().size() == 1 && world.table.thread_count() == 1));
}

TEST_CASE("/proc's files are read whatever the names in them") {
  const auto status =
      parse_process_stat("9 (a) Z (b) R 2 0 0 0 0 2097152 0 0 0 0 0 0 0 0 20 0 3 0 500");
  REQUIRE(status);
  CHECK((status->comm == "a) Z (b" && status->parent_pid == 2 && status->threads == 3));
  CHECK((status->kernel_thread && !status->zombie));

  const std::vector<MapRecord> maps = parse_maps(
      "1000-2000 rw-p 00000000 00:00 0 [heap]\n"
      "2000-5000 r-xp 0000a000 fd:1f 12     /my lib.so (deleted)\n"
      "5000-6000 rwxp 00000000 00:00 0 \n");
  REQUIRE(maps.size() == 2);
  CHECK((maps[0].length == 0x3000 && maps[0].file_offset == 0xa000 && maps[0].inode == 12));
  CHECK((maps[0].device_major == 0xfd && maps[0].device_minor == 0x1f));
  CHECK(maps[0].path == "/my lib.so (deleted)");
  CHECK(maps[1].path == "//anon");

  CHECK(parse_cgroup("0::/a:b.slice\n") == "/a:b.slice");
  CHECK(parse_cgroup("2:memory:/m\n1:name=systemd:/ssh.service\n0::/\n") == "/ssh.service");
  CHECK(parse_cgroup("3:cpu,cpuacct:/docker/1\n1:name=systemd:/\n") == "/docker/1");
  CHECK(parse_cgroup("0::/\n") == "/");
}

}  // namespace
}  // namespace oprof::test
