#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/base/time.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Rows = std::vector<nlohmann::json>;

Rows rows_with(const nlohmann::json& report, const std::string& field,
               const nlohmann::json& value) {
  Rows rows;
  for (const nlohmann::json& row : report.at("rows")) {
    if (row.at(field) == value) rows.push_back(row);
  }
  return rows;
}

std::int64_t sum_field(const Rows& rows, const std::string& field) {
  std::int64_t sum = 0;
  for (const nlohmann::json& row : rows) sum += row.at(field).get<std::int64_t>();
  return sum;
}

std::int64_t end_of(const nlohmann::json& row) {
  return row.at("begin_ns").get<std::int64_t>() + row.at("duration").get<std::int64_t>();
}

std::int64_t told(const std::string& output, std::string_view name) {
  const std::vector<std::string_view> words = split_words(output);
  const auto found = std::ranges::find(words, name);
  REQUIRE(found != words.end());
  return std::stoll(std::string(found[1]));
}

std::string build_traced(const TempDir& work) {
  return build_workload(work, "traced.c", "-O2 -g -pthread -fno-optimize-sibling-calls");
}

TEST_CASE("a trace has strace's system calls, in order and with their results") {
  NEEDS_EVENT("SYSCALL_TIME");
  NEEDS_PROGRAM("strace");
  const TempDir work;
  const std::string command = build_traced(work) + " calls 5000 >/dev/null";
  std::vector<std::string> expected;
  const std::string log = output_of("strace -qq -o log " + command + "; cat log", work.path());
  for (const std::string_view line : split(trim(log), '\n')) {
    const std::vector<std::string_view> result = split_words(line.substr(line.rfind(" = ")));
    expected.push_back(fmt::format("{} {}", line.substr(0, line.find('(')),
                                   result[1] == "-1"  ? result[2]
                                   : result[1] == "?" ? "?"
                                                      : "ok"));
  }

  const Recorded session("--trace " + command);
  const nlohmann::json report = session.json("--events comm:traced");
  std::vector<std::string> found;
  for (const nlohmann::json& row : rows_with(report, "kind", "syscall")) {
    const std::string outcome = row.at("result").is_null() ? "?" : "ok";
    found.push_back(
        fmt::format("{} {}", row.at("name").get<std::string>(),
                    row.at("error").is_null() ? outcome : row.at("error").get<std::string>()));
  }
  CHECK(found == expected);
  CHECK(report.at("gaps").empty());
  CHECK(std::ranges::is_sorted(report.at("rows").get<Rows>(), {}, [](const nlohmann::json& row) {
    return row.at("begin_ns").get<std::int64_t>();
  }));
}

TEST_CASE("a trace tells a program's story by its own clock") {
  NEEDS_EVENT("SYSCALL_TIME");
  const TempDir work;
  const Recorded session("--trace -e page-faults:1 " + build_traced(work));
  const nlohmann::json all = session.json("--events traced");

  // The slow call lies within the program's two readings of the clock, and has its stack.
  const Rows naps = rows_with(session.json("--events --min-duration=150ms"), "name", "nanosleep");
  REQUIRE(naps.size() == 1);
  const nlohmann::json& nap = naps[0];
  CHECK(nap.at("begin_ns") >= told(session.operf.out, "nap_begin") - 100 * kMicrosecond);
  CHECK(end_of(nap) <= told(session.operf.out, "nap_end") + 100 * kMicrosecond);
  CHECK(nap.at("duration") >= 200 * kMillisecond);
  CHECK(nap.at("result") == 0);
  CHECK_THAT(nap.at("stack"), Catch::Contains(";slow_request;"));
  CHECK(rows_with(session.json("--events --min-duration=150ms"), "name", "getuid").empty());
  CHECK(rows_with(all, "name", "getuid").size() == 666);
  CHECK(rows_with(all, "name", "openat").back().at("result") == -2);

  // The first thread's states follow each other without a hole.
  std::int64_t reached = 0;
  for (const nlohmann::json& row : rows_with(all, "tid", nap.at("tid"))) {
    if (!std::set<std::string>{"running", "blocked", "runnable"}.contains(row.at("kind"))) continue;
    if (reached != 0) CHECK(row.at("begin_ns") == reached);
    reached = end_of(row);
  }
  CHECK(reached > end_of(nap));

  const Rows started = rows_with(all, "name", "thread_start");
  REQUIRE(started.size() == 1);
  const std::string waker = "waker=answerer:" + started[0].at("value").dump();
  CHECK(!rows_with(session.json("--events event:wakeup"), "labels", waker).empty());
  const Rows exits = rows_with(all, "name", "process_exit");
  REQUIRE(exits.size() == 2);
  CHECK(exits[0].at("tgid") == rows_with(all, "name", "process_fork").at(0).at("value"));
  CHECK(exits[0].at("value") == 7 << 8);

  CHECK(rows_with(session.json("--events"), "name", "page-faults").size() ==
        session.json().at("columns").at(0).at("samples"));
  CHECK(rows_with(all, "name", "CPU_CLOCK").size() >= 10);
  CHECK_THAT(session.report("--events event:nanosleep"),
             Catch::Contains("nanosleep = 0\n        in syscall < slow_request"));

  output_of(session.command("oparchive", "-o kept.tar.zst traced"), work.path());
  CHECK(output_of("opreport --events --format=csv archive:kept.tar.zst", work.path()) ==
        session.report("--events --format=csv traced"));
}

TEST_CASE("what a trace drops is counted, where it was") {
  NEEDS_EVENT("SYSCALL_TIME");
  const TempDir work;
  const std::string program = build_traced(work);
  constexpr std::int64_t kCalls = 200'000;
  std::string arguments;
  std::string cause;
  SECTION("past its size limit") {
    arguments = fmt::format("--trace --trace-limit=64K {} calls {}", program, kCalls);
    cause = "size_limit";
  }
  SECTION("while the recorder is stopped") {
    arguments = fmt::format(
        "--trace --ring-budget=1M sh -c 'kill -STOP $PPID; {} calls {}; kill -CONT $PPID'", program,
        kCalls);
    cause = "ring_full";
  }
  // A slow timer without stacks loses no samples of its own, however busy the machine is.
  const Recorded session("-e TIMER:99Hz " + arguments);
  CHECK_THAT(session.operf.err, Catch::Contains("events dropped"));
  const std::string kept =
      session.report("--events --format=csv -n event:getppid | grep -c ^getppid");
  const nlohmann::json report = session.json("--events event:execve");
  const std::int64_t dropped = sum_field(rows_with(report, "kind", "gap"), "dropped");
  REQUIRE(std::stoll(kept) < kCalls);
  CHECK(std::stoll(kept) + dropped >= kCalls);
  CHECK(std::stoll(kept) + dropped < kCalls + kCalls / 10);
  CHECK(report.at("losses").at(0).at("cause") == cause);
  const std::string last =
      session.report("--events --format=csv -n event:getppid | grep ^getppid | tail -1");
  CHECK(report.at("gaps").at(0).at("begin") >= report.at("coverage").at(0).at("begin"));
  CHECK(end_of(rows_with(report, "kind", "gap").back()) >
        std::stoll(std::string(split(last, ',')[3])));
}

// By CPU.
std::vector<std::int64_t> timer_softirqs() {
  const std::string table = read_file("/proc/softirqs");
  const std::string_view line = std::string_view(table).substr(table.find(" TIMER:") + 7);
  std::vector<std::int64_t> counts;
  for (const std::string_view word : split_words(line.substr(0, line.find('\n')))) {
    counts.push_back(std::stoll(std::string(word)));
  }
  return counts;
}

TEST_CASE("IRQ_TIME counts what the kernel counts, on each CPU", "[serial]") {
  NEEDS_EVENT("SYSCALL_TIME");
  const TempDir work;
  const std::vector<std::int64_t> before = timer_softirqs();
  const Recorded session(
      "-s -e IRQ_TIME sh -c 'grep -w TIMER /proc/softirqs; sleep 0.5; grep -w TIMER "
      "/proc/softirqs'");
  const std::vector<std::int64_t> after = timer_softirqs();
  const std::vector<std::string_view> inside = split_words(session.operf.out);
  REQUIRE(inside.size() == 2 * (before.size() + 1));

  const nlohmann::json report = session.json("--interrupts");
  for (std::size_t cpu = 0; cpu < before.size(); ++cpu) {
    Rows rows = rows_with(report, "interrupt", "TIMER");
    std::erase_if(rows, [&](const nlohmann::json& row) { return row.at("cpu") != cpu; });
    const std::int64_t least = std::stoll(std::string(inside[before.size() + 2 + cpu])) -
                               std::stoll(std::string(inside[1 + cpu]));
    // Some kernels run no tracepoint while certain tasks are on the CPU.
    CHECK(sum_field(rows, "samples") >= least - 2 - least / 4);
    CHECK(sum_field(rows, "samples") <= after[cpu] - before[cpu]);
    CHECK(sum_field(rows, "longest") <= sum_field(rows, "weight"));
  }
  CHECK(sum_field(report.at("rows"), "weight") == report.at("columns").at(0).at("weight"));
  CHECK(run(session.command("opreport", "--events")).status == 1);
}

TEST_CASE("a snapshot holds the flight recorder's last moments, and calls that go on", "[serial]") {
  NEEDS_EVENT("SYSCALL_TIME");
  const TempDir work;
  const std::string program = build_traced(work);
  const TestDaemon daemon("--event=TIMER:99Hz --trace=2s --start");
  CHECK_THAT(daemon.control("--snapshot=start"), Catch::StartsWith("Saved "));
  daemon.control("--trace=none");
  CHECK_THAT(daemon.try_control("--snapshot=early").err,
             Catch::Contains("the flight recorder is off"));
  daemon.control("--trace=1h");
  output_of(program + " calls 111");
  daemon.control("--snapshot=first");
  const auto calls_in = [&](const std::string& name, pid_t pid = 0) {
    return daemon.json(fmt::format("--events event:syscall session:{} {}", name,
                                   pid == 0 ? program : fmt::format("tgid:{}", pid)));
  };
  CHECK(rows_with(calls_in("first"), "name", "getppid").size() == 111);

  const Background sleeper("exec sleep 100");
  output_of("sleep 1");
  daemon.control("--trace=0.5s --snapshot=second");
  daemon.control("--snapshot=third");
  CHECK(rows_with(calls_in("second"), "name", "getppid").size() == 111);
  CHECK(run(daemon.command("opreport", "--events session:third " + program)).out.find("getppid") ==
        std::string::npos);
  const Rows asleep = rows_with(calls_in("third", sleeper.pid()), "name", "clock_nanosleep");
  REQUIRE(asleep.size() == 1);
  CHECK(asleep[0].at("unfinished") == true);
  CHECK(!asleep[0].at("stack").is_null());

  CHECK(daemon.try_control("--snapshot=first").status == 1);
  CHECK(run(daemon.command("opreport", "--events")).status == 1);  // Nothing went to the disk.
}

TEST_CASE("a call that goes on has its stack, though another thread keeps changing mappings",
          "[serial]") {
  NEEDS_EVENT("SYSCALL_TIME");
  const TempDir work;
  const std::string program = build_workload(work, "waits.c");
  const TestDaemon daemon("--trace=1s --callgraph=64 --start --image=" + program);
  const Background workload("exec " + program + " mapping");
  REQUIRE(eventually([&] { return workload.out().ends_with('\n'); }));
  const std::int64_t stuck = told(workload.out(), "tid");
  int with_stack = 0;
  for (int turn = 0; turn < 20; ++turn) {
    daemon.control(fmt::format("--snapshot=at{}", turn));
    const nlohmann::json report =
        daemon.json(fmt::format("--events session:at{} tid:{}", turn, stuck));
    const Rows reads = rows_with({{"rows", rows_with(report, "unfinished", true)}}, "name", "read");
    REQUIRE(reads.size() == 1);
    with_stack += reads[0].at("stack").dump().find("read_from") != std::string::npos ? 1 : 0;
  }
  CHECK(with_stack >= 16);
}

}  // namespace
}  // namespace oprof::test
