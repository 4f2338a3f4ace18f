// CPU time is true whatever the event and its rate, and losses stay in their time.
#include <fmt/format.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "events/tracepoints.h"
#include "tests/e2e/collector/stored.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

double cpu_seconds_of(const Stored& stored) {
  double total = 0;
  for (const Count& count : stored.cpu_time) total += static_cast<double>(count.weight);
  return total / kSecond;
}

// Into work/session, with a counter whose count is in nanoseconds. Gives the command's output.
std::string record_clock_as_cycles(const TempDir& work, const std::string& arguments) {
  const std::string counter = build_workload(
      work, "faults-for-cycles.c", "-O2 -shared -fPIC -DSTAND_IN=PERF_COUNT_SW_CPU_CLOCK");
  return output_of(fmt::format("LD_PRELOAD={} operf -d session {}", counter, arguments),
                   work.path());
}

TEST_CASE("a timer does not lock step with a program, and keeps its rate and total") {
  NEEDS_ROOT();
  SKIP_UNLESS(nobody_can_profile(), "users may not profile here");
  struct Case {
    std::string options;
    Nanoseconds period;
    bool as_user;
  };
  const Case run = GENERATE(Case{"-e TIMER:1000Hz", kMillisecond, false},
                            Case{"-s -e TIMER:500000", kMillisecond / 2, false},
                            Case{"-e TIMER:2000Hz", kMillisecond / 2, true});
  INFO(run.options);
  const TempDir work;
  const std::string program = build_workload(work, "lockstep.c");
  output_of("mkdir -m 777 open", work.path());
  const std::string operf = fmt::format("operf {} -d {}/open/session {} 1000000 {}", run.options,
                                        work.path(), program, 1500.0 * run.period / kSecond);
  const double truth =
      printed_number(output_of(run.as_user ? as_nobody(operf) : operf), "cpu_seconds");
  const Stored stored(work / "open/session", {"image:" + program});

  const double early = stored.seconds_in("early");
  CHECK(100 * early / (early + stored.seconds_in("late")) == Approx(20).margin(4));
  CHECK(stored.sum(&Count::weight) == stored.sum(&Count::samples) * run.period);
  CHECK(stored.sum(&Count::weight) / kSecond == Approx(truth).epsilon(0.1));
}

// The kernel's period for faults overshoots by the cube of their pace to the rate. At 997 Hz one
// sample could outweigh the margin.
TEST_CASE("on a counter, CPU time comes from a clock, and samples weigh their periods",
          "[serial]") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string dozes = build_workload(work, "dozes.c");
  const std::string counter = build_workload(work, "faults-for-cycles.c", "-O2 -shared -fPIC");
  const Outcome operf =
      run(fmt::format("LD_PRELOAD={} operf -d session -e cycles:10000Hz {} 0.3", counter, dozes),
          work.path());
  INFO(operf.err);
  REQUIRE(operf.status == 0);
  const Stored stored(work / "session");

  REQUIRE(stored.events.size() == 1);
  CHECK(stored.events[0].kind == EventKind::kHardware);
  CHECK_FALSE(stored.has_notice("--max-overhead"));
  CHECK(cpu_seconds_of(stored) == Approx(printed_number(operf.out, "cpu_seconds")).epsilon(0.4));
  CHECK(stored.sum(&Count::weight) == Approx(printed_number(operf.out, "faults")).epsilon(0.1));
  CHECK_THAT(operf.err, Catch::Contains(fmt::format(" {} samples", stored.sum(&Count::samples))));
}

TEST_CASE("a counter's lowered rate keeps its weights, and the CPU time", "[serial]") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string shares = build_workload(work, "shares.c");
  const std::string printed = record_clock_as_cycles(
      work, fmt::format("-e cycles:50000Hz --max-overhead=0.5 {} 1.5", shares));
  const Stored stored(work / "session");

  const double truth = printed_number(printed, "cpu_seconds");
  CHECK(stored.has_notice("--max-overhead"));
  CHECK(stored.sum(&Count::samples) < 10'000 * truth);
  CHECK(stored.sum(&Count::weight) / kSecond == Approx(truth).epsilon(0.1));
  CHECK(cpu_seconds_of(stored) == Approx(truth).epsilon(0.4));
}

TEST_CASE("a counter's samples that the kernel skips inside BPF are counted", "[serial]") {
  NEEDS_EVENT("OFF_CPU");
  const TempDir work;
  const std::string calls = build_workload(work, "bpf-map-calls.c");
  const std::string printed =
      record_clock_as_cycles(work, fmt::format("-g -e cycles:1000000 {} 0.5", calls));
  const Stored stored(work / "session");

  const double due = 1000 * printed_number(printed, "cpu_seconds");
  const auto skipped = static_cast<double>(stored.lost(LossCause::kSkipped));
  CHECK(stored.sum(&Count::samples) < 0.9 * due);
  CHECK(stored.sum(&Count::samples) + skipped > 0.9 * due);
}

TEST_CASE("on the whole system, a timer beside a counter keeps its samples and their stacks",
          "[serial]") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string shares = build_workload(work, "shares.c");
  const std::string printed =
      record_clock_as_cycles(work, fmt::format("-s -g -e TIMER,cycles {} 0.5", shares));
  for (const std::string event : {"TIMER", "cycles"}) {
    CAPTURE(event);
    const Stored stored(work / "session", {"image:" + shares, "event:" + event});
    const double with_callers =
        stored.sum(&Count::weight, [](const Count& count) { return count.callers != 0; });
    CHECK(with_callers / kSecond == Approx(printed_number(printed, "cpu_seconds")).epsilon(0.2));
  }
}

TEST_CASE("the interrupts of an otherwise idle CPU are sampled as perf does, and its idling is not",
          "[serial]") {
  NEEDS_EVENT("OFF_CPU");
  NEEDS_PERF();
  const TempDir work;
  const std::string packets = build_workload(work, "packets.c");
  // CPU 0 sends, and CPU 1 receives.
  const auto steered = [](const std::string& command) {
    return "unshare -mn sh -ec " +
           quote("mount -t sysfs none sys; echo 2 >sys/class/net/lo/queues/rx-0/rps_cpus; " +
                 command);
  };
  SKIP_UNLESS(
      run("mkdir sys; " + steered("taskset -c 0 " + packets + " 0"), work.path()).status == 0,
      "packets cannot be steered to a second CPU here");
  const Recorded session(
      "-s -g -e TIMER " + steered("perf record -q -N -B -C 1 -g -e cpu-clock -F 997 taskset -c 0 " +
                                  packets + " 2; sleep 1"),
      work.path());
  const double truth = std::stod(output_of(
      "perf script -F pid,ip,sym | awk -v RS= '$1 == 0 && /softirq/ { n++ } END { print n + 0 }'",
      work.path()));
  const Folded profile = session.folded("cpu:1");
  REQUIRE(truth > 100);
  CHECK(profile.of_comm("[interrupts]") == Approx(truth).epsilon(0.25));
  CHECK(profile.of_comm("swapper") == 0);
}

TEST_CASE("the losses of a frozen daemon are stored in the time after its rings filled",
          "[serial]") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string shares = build_workload(work, "shares.c");
  const TestDaemon daemon("--event=TIMER:4999Hz --callgraph=8 --ring-budget=1M --start");
  const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(500)); };
  pause();
  daemon.control("--dump");
  const WallTime dumped = wall_now();
  pause();
  kill(daemon.pid(), SIGSTOP);
  output_of(shares + " 0.8");
  const WallTime woken = wall_now();
  kill(daemon.pid(), SIGCONT);
  pause();
  daemon.control("--shutdown");

  TimeRange lossy;
  for (const LossyRange& stretch : Stored(daemon.path()).lossy_ranges) {
    if (stretch.lost > 200) lossy = lossy.spanning(stretch.range);
  }
  CHECK(lossy.contains({woken - 400 * kMillisecond, woken}));
  CHECK(lossy.begin > dumped);
}

TEST_CASE("a frozen daemon does not count idle time among its losses", "[serial]") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string shares = build_workload(work, "shares.c");
  const TestDaemon daemon("--event=TIMER:4999Hz --callgraph=8 --ring-budget=1M --start");
  kill(daemon.pid(), SIGSTOP);
  output_of(shares + " 1; sleep 3");
  kill(daemon.pid(), SIGCONT);
  daemon.control("--shutdown");

  // The kernel's own account of the time tells how many samples were due, and how many not.
  const Stored stored(daemon.path());
  const auto samples_in = [](Nanoseconds time) {
    return 4999 * static_cast<double>(time) / kSecond;
  };
  const auto lost = static_cast<double>(stored.lost(LossCause::kRingFull));
  CHECK(lost > 0);
  CHECK(
      lost + stored.sum(&Count::samples) ==
      Approx(samples_in(stored.busy_time)).epsilon(0.3).margin(samples_in(stored.idle_time) / 10));
}

TEST_CASE("a command's losses are said to include other programs' samples") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string script =
      "kill -STOP $PPID; " + build_workload(work, "shares.c") + " 0.3; kill -CONT $PPID";
  const Recorded recorded("-e TIMER:9973Hz -g --ring-budget=1M sh -c " + quote(script));
  const Stored stored(recorded.path());
  CHECK(stored.lost(LossCause::kRingFull) > 100);
  CHECK(stored.has_notice("other programs"));
}

TEST_CASE("hits of a program that is named like the recorder are counted") {
  NEEDS_ROOT();
  SKIP_UNLESS(Tracepoints().id("syscalls", "sys_enter_getppid"),
              "it needs system call tracepoints");
  const TempDir work;
  const std::string lives = build_workload(work, "task-lives.c", "-O2 -pthread");
  const std::string event = "-e syscalls:sys_enter_getppid";
  output_of(fmt::format("cp {0} operf && cp {0} oprofiled", lives), work.path());

  const Recorded recorded(event + " ./operf calls 500", work.path());
  CHECK(Stored(recorded.path()).sum(&Count::samples) == 500);

  const TestDaemon daemon(event + " --start");
  output_of("./oprofiled calls 500", work.path());
  CHECK(Stored(daemon.path(), {"image:" + work / "oprofiled"}).sum(&Count::samples) == 500);
}

}  // namespace
}  // namespace oprof::test
