#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "events/tracepoints.h"
#include "libop/base/text.h"
#include "tests/e2e/collector/stored.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

std::string build_lives(const TempDir& work) {
  return build_workload(work, "task-lives.c", "-O2 -pthread");
}

bool may_unshare(const std::string& options) {
  return run("unshare " + options + " true").status == 0;
}

TEST_CASE("a frozen daemon counts what its rings lost, and names later samples rightly") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string lives = build_lives(work);
  const std::string shares = build_workload(work, "shares.c");
  const TestDaemon daemon("--event=TIMER:4999Hz --callgraph=8 --ring-budget=1M --start");
  const pid_t pid = daemon.pid();
  kill(pid, SIGSTOP);
  // One CPU's ring of task records fills, and then drops all that tells of the next program.
  const std::string one_cpu = "taskset -c " + std::to_string(sched_getcpu()) + " ";
  output_of(one_cpu + lives + " threads 5000");
  const Background late("exec " + one_cpu + shares + " 100");
  REQUIRE(eventually([&] {
    return try_read_file("/proc/" + std::to_string(late.pid()) + "/comm") == "shares\n";
  }));
  output_of(lives + " spin");
  kill(pid, SIGCONT);

  const std::string tag = "tgid:" + std::to_string(late.pid());
  REQUIRE(eventually([&] {
    daemon.control("--dump");
    return Stored(daemon.path()).seconds_in("heavy") > 0.02;
  }));
  CHECK(daemon.folded(tag).of_comm("shares") > 0);
  const Stored stored(daemon.path());
  CHECK(stored.lost(LossCause::kRingFull) >= 100);
  CHECK(stored.lost(LossCause::kTaskRecords) > 0);
}

TEST_CASE("on a full disk old data stays, the loss is counted, and recording resumes") {
  NEEDS_ROOT();
  SKIP_UNLESS(may_unshare("--mount"), "it needs a mount namespace");
  const TempDir work;
  const std::string lives = build_lives(work);
  work.write("script", R"(
    mkdir disk && mount -t tmpfs -o size=16M,mode=700 none disk || exit
    export OPROFILE_SESSION_DIR=$PWD/disk/session
    trap 'opcontrol --shutdown' EXIT
    spin_as() { cp task-lives "$1" && "./$1" spin; }
    opcontrol --event=TIMER --image="$PWD/before,$PWD/during,$PWD/after" --start
    spin_as before && opcontrol --dump || exit
    cat /dev/zero >disk/ballast
    # The log of the database may have room for a few commits yet.
    for _ in $(seq 50); do spin_as during; opcontrol --dump || { refused=yes; break; }; done
    [ "$refused" ] && opreport --format=folded comm:before >while-full || exit
    rm disk/ballast
    spin_as after && opcontrol --shutdown && cp -r disk/session .
  )");
  work.write("before", "");
  work.write("during", "");
  work.write("after", "");
  output_of("chmod +x before during after && unshare --mount bash script", work.path());

  CHECK(Folded(read_file(work / "while-full")).self("spin") > 100);
  CHECK(Stored(work / "session", {"comm:before"}).seconds_in("spin") > 0.1);
  CHECK(Stored(work / "session", {"comm:after"}).seconds_in("spin") > 0.1);
  const Stored stored(work / "session");
  CHECK(stored.lost(LossCause::kDiskFull) > 100);
  // The loss is stored in its own time, in which nothing was recorded.
  CHECK(std::ranges::any_of(stored.lossy_ranges, [](const LossyRange& stretch) {
    return stretch.lost > 100 && stretch.recorded == 0;
  }));
}

TEST_CASE("a mount is let go after its programs end, also if that is during a pause") {
  NEEDS_ROOT();
  SKIP_UNLESS(may_unshare("--pid --fork --mount-proc"), "it needs pid and mount namespaces");
  const TempDir work;
  build_lives(work);
  // Another profiler may hold the mount too, so look at our daemon's descriptors.
  work.write("script", R"(
    export OPROFILE_SESSION_DIR=$PWD/session
    trap 'opcontrol --shutdown' EXIT
    held() { ls -l "/proc/$(cat session/lock)/fd" | grep -q "$PWD/disk/"; }
    let_go() { for _ in $(seq 600); do held || return 0; sleep 0.1; done; return 1; }
    mkdir disk && mount -t tmpfs none disk && cp task-lives /bin/sleep disk || exit
    opcontrol --event=TIMER --start && disk/task-lives spin && opcontrol --dump && let_go || exit
    disk/sleep 1000 &
    for _ in $(seq 600); do held && break; sleep 0.1; done
    held && opcontrol --stop && kill $! && let_go
  )");
  const Outcome outcome = run("unshare --pid --fork --mount-proc bash script", work.path());
  INFO(outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE("a fork storm and 10,000 threads are all followed, and then forgotten", "[serial]") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string lives = build_lives(work);
  const TestDaemon daemon("--event=TIMER:99Hz --start");
  output_of(lives + " threads 10000 && " + lives + " forks 4000");

  const Stored stored(daemon.path());
  const auto ended = std::count_if(
      stored.processes.begin(), stored.processes.end(),
      [&](const Process& process) { return process.name == "task-lives" && process.end != 0; });
  CHECK(stored.lost(LossCause::kTaskRecords) == 0);
  CHECK(ended == 4002);
  CHECK(eventually([&] {
    return daemon.status().at("daemon").at("processes").get<std::size_t>() <
           list_directory("/proc").size() + 500;
  }));
}

TEST_CASE("a probe that fires too often is slowed, and its weights still add up", "[serial]") {
  NEEDS_ROOT();
  SKIP_UNLESS(Tracepoints().id("syscalls", "sys_enter_getppid"),
              "it needs system call tracepoints");
  const TempDir work;
  const double calls = 2.5e6;
  const Recorded recorded("-e syscalls:sys_enter_getppid " + build_lives(work) + " calls 2500000");
  const Stored stored(recorded.path());

  CHECK(stored.has_notice("fired too often"));
  CHECK(stored.sum(&Count::samples) < calls * 0.9);
  CHECK(stored.sum(&Count::weight) <= calls * 1.05);
  CHECK(stored.sum(&Count::weight) >= calls * 0.95);
}

TEST_CASE("opcontrol --max-overhead lowers the rate, and the time sampled stays true") {
  NEEDS_ROOT();
  const TempDir work;
  const Recorded recorded("-e TIMER:10000Hz --max-overhead=0.5 " +
                          build_workload(work, "shares.c") + " 0.8");
  const Stored stored(recorded.path());
  CHECK(stored.has_notice("--max-overhead"));
  CHECK(stored.sum(&Count::samples) < 0.8 * 10000 * 0.8);
  CHECK(stored.sum(&Count::weight) / kSecond == Approx(0.8).epsilon(0.3));
}

TEST_CASE("what slows a frequent event for --max-overhead leaves a rare one its samples") {
  NEEDS_ROOT();
  SKIP_UNLESS(Tracepoints().id("syscalls", "sys_enter_getppid"),
              "it needs system call tracepoints");
  const TempDir work;
  const std::string naps = "for nap in 1 2 3 4 5 6; do sleep 0.3; done";
  const Recorded recorded(
      fmt::format("-e TIMER:10000Hz,syscalls:sys_enter_clock_nanosleep --max-overhead=0.05 sh -c "
                  "'{} 1.5 & {}; wait'",
                  build_workload(work, "shares.c"), naps));
  CHECK(Stored(recorded.path(), {"event:TIMER"}).has_notice("TIMER was sampled less often"));
  const Stored rare(recorded.path(), {"event:syscalls:sys_enter_clock_nanosleep"});
  CHECK(rare.sum(&Count::samples) == 6);
  CHECK(rare.sum(&Count::weight) == 6);
}

TEST_CASE("inside a pid namespace and a time namespace, samples keep their names and times") {
  NEEDS_ROOT();
  const std::string options =
      fmt::format("--pid --fork --mount-proc --time --monotonic={}", GENERATE(-10, 100'000));
  INFO(options);
  SKIP_UNLESS(may_unshare(options), "it needs pid and time namespaces");
  const TempDir work;
  const WallTime begin = wall_now();
  output_of("unshare " + options + " operf -s -e TIMER -d session " + build_lives(work) + " spin",
            work.path());
  const Stored stored(work / "session");
  CHECK(stored.seconds_in("spin") == Approx(0.2).epsilon(0.4));
  CHECK(TimeRange{begin, wall_now()}.contains(stored.range()));
}

TEST_CASE("opcontrol --image keeps neither the samples nor the binaries of other programs") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("zstdcat");
  const TempDir work;
  const std::string lives = build_lives(work);
  const std::string shares = build_workload(work, "shares.c");
  const TestDaemon daemon("--event=TIMER --image=" + lives + " --start");
  output_of(shares + " 0.1 && " + lives + " spin");
  daemon.control("--shutdown");
  const Stored stored(daemon.path());
  CHECK(stored.seconds_in("spin") > 0.1);
  CHECK(stored.seconds_in("heavy") == 0);
  const auto is_kept = [&](const std::string& program) {
    return run("for f in images/*; do zstdcat $f | cmp -s " + program + " && exit; done; false",
               daemon.path())
               .status == 0;
  };
  CHECK(is_kept(lives));
  CHECK_FALSE(is_kept(shares));
}

TEST_CASE("a pause is a gap in the time covered") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string lives = build_lives(work);
  const TestDaemon daemon("--event=TIMER --start");
  Background sleeper("exec sleep 1000");
  output_of(lives + " spin");
  daemon.control("--stop");
  const WallTime paused = wall_now();
  kill(sleeper.pid(), SIGKILL);
  output_of(lives + " spin");
  const TimeRange gap{paused, wall_now()};
  daemon.control("--start");
  output_of(lives + " spin");

  const Stored stored(daemon.path(), {"image:" + lives});
  CHECK(stored.seconds_in("spin") == Approx(0.4).epsilon(0.3));
  CHECK(stored.coverage.size() == 2);
  for (const TimeRange& covered : stored.coverage) CHECK_FALSE(covered.overlaps(gap));
  CHECK(stored.busy_time >= 200 * kMillisecond);
  const std::vector<Process> all = Stored(daemon.path()).processes;
  CHECK(std::any_of(all.begin(), all.end(), [&](const Process& process) {
    return static_cast<pid_t>(process.pid) == sleeper.pid() && process.end != 0 &&
           process.end <= paused;
  }));
}

}  // namespace
}  // namespace oprof::test
