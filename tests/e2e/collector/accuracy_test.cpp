#include <fmt/format.h>
#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "daemon/tasks/cgroup_moves.h"
#include "daemon/tasks/exit_probe.h"
#include "libop/base/text.h"
#include "tests/e2e/collector/stored.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

// The timer also counts time that a hypervisor took away, which a thread's own clock leaves out.
double stolen_seconds() {
  const std::string stat = read_file("/proc/stat");
  return std::stod(std::string(split_words(stat).at(8))) /
         static_cast<double>(sysconf(_SC_CLK_TCK));
}

TEST_CASE("shares are within 2 points of the truth, and the total within 5%", "[serial]") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string shares = build_workload(work, "shares.c");
  const TestDaemon daemon("--event=TIMER:4000Hz --start");
  const double stolen_before = stolen_seconds();
  const std::string truth = output_of(shares + " 2");
  const double stolen = stolen_seconds() - stolen_before;
  const Stored stored(daemon.path(), {"image:" + shares});

  const double in_all =
      stored.seconds_in("heavy") + stored.seconds_in("medium") + stored.seconds_in("light");
  for (const std::string name : {"heavy", "medium", "light"}) {
    CHECK(100 * stored.seconds_in(name) / in_all == Approx(printed_number(truth, name)).margin(2));
  }
  const double cpu_seconds = printed_number(truth, "cpu_seconds");
  CHECK(stored.sum(&Count::samples) >= 0.95 * (cpu_seconds - stolen) * 4000);
  CHECK(stored.sum(&Count::samples) <= 1.05 * (cpu_seconds + stolen) * 4000);
}

TEST_CASE("events keep the order in which they were named, whichever fires first") {
  NEEDS_ROOT();
  const std::string order = GENERATE("TIMER,page-faults", "page-faults,TIMER");
  std::string events = order;
  events.insert(events.find("faults") + 6, ":1");
  const TempDir work;
  const Recorded recorded("-e " + events + " " + build_workload(work, "shares.c") + " 0.1");
  CHECK(output_of(recorded.command(
            "opreport", "| grep ^Counted | cut -d ' ' -f 2 | paste -sd ,")) == order + "\n");
}

TEST_CASE("page faults at a rate add up to the kernel's count, also in short processes",
          "[serial]") {
  NEEDS_ROOT();
  const int processes = GENERATE(1, 100, 2000);
  const bool privileged = GENERATE(true, false);
  SKIP_UNLESS(privileged || nobody_can_profile(), "users may not profile here");
  CAPTURE(processes, privileged);
  const TempDir work;
  chmod(work.path().c_str(), 0777);
  work.write("faults.sh",
             "for i in $(seq $1); do /bin/true; done\n"
             "read -ra stat </proc/$$/stat; echo faults $((stat[9] + stat[10]))\n");
  const std::string operf =
      fmt::format("operf -d session -e page-faults bash faults.sh {}", processes);
  const double faults =
      printed_number(output_of(privileged ? operf : as_nobody(operf), work.path()), "faults");
  const Stored stored(work / "session");
  // The kernel's count also has those that it makes on a program's behalf, as in exec.
  CHECK(stored.sum(&Count::weight) == Approx(faults).epsilon(0.2).margin(200));
  if (privileged && processes == 2000) CHECK(stored.sum(&Count::samples) < 0.8 * faults);
  CHECK_FALSE((stored.has_notice("too often") || stored.has_notice("--max-overhead")));
}

TEST_CASE("hits that are slowed down keep their total, and their shares of a loop", "[serial]") {
  NEEDS_ROOT();
  const std::string event = GENERATE("page-faults:99Hz", "page-faults", "page-faults:1");
  const int bursts = event == "page-faults:1" ? 1000 : 100;  // A count allows a million at first.
  CAPTURE(event);
  const TempDir work;
  const Recorded recorded(
      fmt::format("-e {} {} {} 2048", event, build_workload(work, "page-faults.c"), bursts));
  const Stored stored(recorded.path());
  // A sample that found the ring full stood for one hit or more.
  const auto lost = static_cast<double>(stored.lost(LossCause::kRingFull));
  const auto faults_in = [&](const std::string& function) {
    return stored.sum(&Count::weight,
                      [&](const Count& count) { return stored.function_of(count) == function; });
  };
  CHECK(faults_in("touch_even") == Approx(faults_in("touch_odd")).epsilon(0.05));
  CHECK(stored.sum(&Count::weight) + lost == Approx(2048 * bursts).epsilon(0.05));
}

TEST_CASE("on the whole system, bursts of page faults keep their weight at a low rate",
          "[serial]") {
  NEEDS_ROOT();
  const std::string options = GENERATE("", "-g");
  CAPTURE(options);
  const TempDir work;
  const std::string program = build_workload(work, "page-faults.c");
  const auto faults = [] { return printed_number(read_file("/proc/vmstat"), "pgfault"); };
  const double before = faults();
  const Recorded recorded(fmt::format(
      "-s {} -e page-faults:99Hz bash -c 'for burst in {{1..5}}; do sleep 0.2; {} 10 2048; done'",
      options, program));
  const double all = faults() - before;
  const Stored stored(recorded.path());
  const double touched = stored.sum(&Count::weight, [&](const Count& count) {
    return stored.function_of(count).starts_with("touch_");
  });
  CHECK(touched == Approx(5 * 10 * 2048).epsilon(0.1));
  CHECK(stored.sum(&Count::weight) <= all);
  CHECK(stored.sum(&Count::samples) < touched / 4);
}

TEST_CASE("a tracepoint that counts nanoseconds weighs them, at any rate", "[serial]") {
  NEEDS_ROOT();
  SKIP_UNLESS(run("ocount -e sched:sched_stat_runtime true").status == 0,
              "this kernel lacks the scheduler's tracepoints");
  const std::string options =
      GENERATE("-e sched:sched_stat_runtime", "-s -e sched:sched_stat_runtime",
               "-e sched:sched_stat_runtime:20Hz");
  CAPTURE(options);
  const TempDir work;
  const Recorded recorded(options + " " + build_workload(work, "shares.c") + " 1.5");
  const Stored stored(recorded.path(), {"comm:shares"});
  CHECK(stored.sum(&Count::weight) / kSecond ==
        Approx(printed_number(recorded.operf.out, "cpu_seconds")).epsilon(0.05));
  CHECK(stored.lost(LossCause::kThrottled) == 0);
}

TEST_CASE("two equal threads come out equal, each on its own CPU", "[serial]") {
  NEEDS_ROOT();
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  SKIP_UNLESS(CPU_COUNT(&allowed) >= 2, "it needs two CPUs");
  const TempDir work;
  const Recorded recorded("-e TIMER " + build_workload(work, "twins.c", "-O2 -pthread") + " 0.7");
  const Stored stored(recorded.path());

  for (const std::string name : {"castor", "pollux"}) {
    const double cpu = printed_number(recorded.operf.out, name);
    CHECK(stored.seconds_in(name) == Approx(0.7).epsilon(0.15));
    CHECK(stored.sum(&Count::samples, [&](const Count& count) {
      return stored.function_of(count) == name && count.cpu != cpu;
    }) <= 1);
  }
}

TEST_CASE("real programs, short ones included, leave under 0.1% of samples without an image",
          "[serial]") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("g++");
  NEEDS_PROGRAM("sqlite3");
  NEEDS_PROGRAM("xz");
  const Recorded recorded("-e TIMER bash " + source_path("tests/workloads/mixed.sh"));
  const Stored stored(recorded.path());
  const double all = stored.sum(&Count::samples);
  CHECK(all > 1000);
  CHECK(stored.sum(&Count::samples, [&](const Count& count) {
    return stored.image_at(count.leaf).kind == ImageKind::kUnmapped;
  }) < all / 1000);
  CHECK(stored.lost(LossCause::kRingFull) == 0);
  const auto is_true = [](const Process& process) { return process.name == "true"; };
  CHECK(stored.lost(LossCause::kTaskRecords) == 0);
  CHECK(std::count_if(stored.processes.begin(), stored.processes.end(), is_true) == 1500);
}

TEST_CASE("operf samples at least 90% of the CPU time of 800 short pipelines", "[serial]") {
  NEEDS_ROOT();
  const Recorded recorded(
      "-e TIMER:4000Hz bash -c 'for i in $(seq 800); do /bin/echo $i | cat; done >/dev/null'");
  const std::string& said = recorded.operf.err;
  const double used = std::stod(said.substr(said.find(" s of ") + 6));
  CHECK(Stored(recorded.path()).sum(&Count::weight) / kSecond >= 0.9 * used);
}

TEST_CASE("our top symbols are perf's, on one run of a real program") {
  NEEDS_ROOT();
  NEEDS_PERF();
  NEEDS_PROGRAM("sqlite3");
  const TempDir work;
  work.write("query.sql",
             "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500000) "
             "SELECT max(printf('%x', i * 7919)) FROM n;");
  const Recorded recorded(
      "-e TIMER:3001Hz perf record -q -N -B --no-bpf-event -e cpu-clock -F 2999 -o perf.data "
      "sqlite3 :memory: '.read query.sql'",
      work.path());
  const Stored ours(recorded.path(), {"comm:sqlite3"});
  const std::string report =
      output_of("perf report -q -n --stdio --sort sym -t '|' -i perf.data", work.path());

  int compared = 0;
  for (const std::string_view line : split(report, '\n')) {
    const std::vector<std::string_view> fields = split(line, '|');
    if (fields.size() < 3 || !trim(fields[2]).starts_with("[.] sqlite3")) continue;
    const std::string name(trim(fields[2]).substr(4));
    const double theirs = std::stod(std::string(fields[1]));
    INFO(name);
    CHECK(ours.seconds_in(name) * 3001 == Approx(theirs).margin(6 * std::sqrt(2 * theirs) + 5));
    if (++compared == 5) break;
  }
  CHECK(compared == 5);
}

TEST_CASE("a process has its name, command line and CPU time, with and without privilege") {
  NEEDS_ROOT();
  SKIP_UNLESS(nobody_can_profile(), "users may not profile here");
  const TempDir work;
  const std::string lives = build_workload(work, "task-lives.c", "-O2 -pthread");
  const std::string mode = GENERATE("orphan-thread", "exec-from-thread");
  const std::string operf = "operf -e TIMER -d " + work.path() + "/open/session bash -c '" + lives +
                            " " + mode + "; true'";
  output_of("mkdir -m 777 open", work.path());
  const std::string hide_btf = "[ ! -d /sys/kernel/btf ] || mount -t tmpfs none /sys/kernel/btf; ";
  const std::string without_btf = "unshare -m sh -ec " + quote(hide_btf + operf);
  // Each has its own source of CPU times.
  output_of(std::array{operf, without_btf, as_nobody(operf)}.at(GENERATE(0, 1, 2)));
  const Stored stored(work / "open/session");

  CHECK(stored.seconds_in("spin") == Approx(0.2).epsilon(0.4));
  REQUIRE(stored.processes.size() == 2);
  const Process& shell = stored.processes[0];
  const Process& child = stored.processes[1];
  CHECK((shell.name == "bash" && child.name == "task-lives" && child.parent_pid == shell.pid));
  CHECK((child.end != 0 && child.end <= shell.end));
  CHECK(static_cast<double>(child.cpu_time) / kSecond == Approx(0.22).epsilon(0.4));
  CHECK(shell.cpu_time < child.cpu_time / 4);
  if (mode == "exec-from-thread") CHECK(child.command_line == lives + '\0' + "spin");
}

TEST_CASE("the CPU times of processes shorter than a tick add up to what their parent is told",
          "[serial]") {
  NEEDS_ROOT();
  SKIP_UNLESS(open_exit_probe(1) != nullptr, "it needs Linux 5.8 with BTF");
  const TestDaemon daemon("--event=TIMER:" + std::string(GENERATE("20Hz", "997Hz")) + " --start");
  const TempDir work;
  const std::string times = output_of(
      "ln -s /bin/true quick; bash -c 'for i in {1..300}; do ./quick; done; times' | tail -n 1",
      work.path());
  double told = 0;
  for (const std::string_view time : split_words(times))
    told += std::stod(std::string(time.substr(2)));

  double cpu_seconds = 0;
  // The kernel frees a thread some time after it has been reaped.
  eventually(
      [&] {
        cpu_seconds = 0;
        for (const Process& process : Stored(daemon.path()).processes) {
          if (process.name == "quick")
            cpu_seconds += static_cast<double>(process.cpu_time) / kSecond;
        }
        return cpu_seconds >= 0.95 * told;
      },
      5);
  CHECK(cpu_seconds >= 0.95 * told);
  CHECK(cpu_seconds <= 1.2 * told);
}

TEST_CASE("a move in a version 1 hierarchy shows, in the process and in its later children") {
  NEEDS_ROOT();
  SKIP_UNLESS(CgroupMoves::watch() != nullptr, "it needs BPF");
  const std::string hierarchy = "/sys/fs/cgroup/systemd";
  const std::string cgroup = "/oprof-test-" + random_hex(4);
  SKIP_UNLESS(read_file("/proc/self/cgroup").ends_with("\n0::/\n") &&
                  mkdir((hierarchy + cgroup).c_str(), 0755) == 0,
              "it needs a hybrid host, and to be in the root of its unified hierarchy");
  const TempDir work;
  const std::string shares = build_workload(work, "shares.c");
  const TestDaemon daemon("--event=TIMER --start");
  work.write("move", fmt::format(R"(spin() {{ for ((i = 0; i < 100000; i++)); do :; done; }}
      spin; opcontrol --session-dir={} --dump
      echo $$ >{}/cgroup.procs; sleep 0.2; printf moved >/proc/self/comm
      spin; ./born-inside 0.1; true)",
                                 daemon.path(), hierarchy + cgroup));
  output_of(
      "ln -s \"$(command -v bash)\" unmoved; ln -s " + shares + " born-inside; ./unmoved move",
      work.path());
  CHECK(eventually([&] { return rmdir((hierarchy + cgroup).c_str()) == 0; }));

  for (const std::string comm : {"unmoved", "moved", "born-inside"}) {
    INFO(comm);
    const Stored stored(daemon.path(), {"comm:" + comm});
    const double inside = stored.sum(&Count::samples, [&](const Count& count) {
      return stored.strings[stored.tasks[count.task].cgroup] == cgroup;
    });
    CHECK(inside / stored.sum(&Count::samples) == Approx(comm == "unmoved" ? 0 : 1).margin(0.1));
  }
}

}  // namespace
}  // namespace oprof::test
