#include <fmt/format.h>
#include <sched.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "events/cpus.h"
#include "events/open.h"
#include "libop/base/text.h"
#include "tests/e2e/events/known_counts.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Catch::Contains;
using Counts = std::vector<std::uint64_t>;

#define NEEDS_COUNTING() SKIP_UNLESS(may_profile_kernel(), "it needs perf_event_open")

Counts counts_in(const std::string& text) {
  const auto json = nlohmann::json::parse(text);
  Counts counts;
  for (const auto& row : json.at("counts")) counts.push_back(row.at("count"));
  return counts;
}

TEST_CASE("ocount -f replaces no program, and keeps the whole system's counts private") {
  NEEDS_ROOT();
  const TempDir directory;
  output_of("cp /bin/true app", directory.path());
  const std::string interval = GENERATE("", "-i 10");
  CHECK(run("ocount -e faults -f app " + interval + " true", directory.path()).status == 1);
  CHECK(run("cmp /bin/true app", directory.path()).status == 0);
  CHECK(output_of("umask 022; ocount -s -e faults -f all " + interval + " true; stat -c %a all",
                  directory.path()) == "600\n");
}

TEST_CASE("ocount counts probes exactly in a command, its threads and its children") {
  NEEDS_PROBES();
  const KnownCounts known;
  // The same program, but not ours to count.
  const Background stranger(fmt::format("while {} 10; do sleep 0.01; done", known.program));
  CHECK(counts_in(output_of(fmt::format("ocount --json -e {} {} 500 tree", known.probes,
                                        known.program))) == Counts{6000, 6000, 6000});
}

TEST_CASE("ocount counts a running process or thread exactly") {
  NEEDS_PROBES();
  const KnownCounts known;
  const Background target("exec " + known.program + " 250 gated");
  REQUIRE(eventually([&] { return is_stopped(target.pid()); }));
  const char* option = GENERATE("-p", "-r");
  Background ocount(fmt::format("exec ocount --json -t -e page-faults,{} {} {}", known.probes,
                                option, target.pid()));
  REQUIRE(eventually([&] { return ocount.err().find("to stop counting") != std::string::npos; }));
  ::kill(target.pid(), SIGCONT);
  REQUIRE(eventually([&] { return is_stopped(target.pid()); }));
  ::kill(ocount.pid(), SIGINT);

  const Outcome outcome = ocount.wait();
  CHECK(outcome.status == 0);
  CHECK(counts_in(outcome.out) == Counts{1000, 1000, 1000, 1000});
  CHECK(nlohmann::json::parse(outcome.out)["counts"][0]["tid"] == target.pid());
}

TEST_CASE("ocount counts each CPU apart") {
  NEEDS_PROBES();
  const KnownCounts known;
  const std::vector<int> cpus = online_cpus();
  const int cpu = ::sched_getcpu();
  Counts expected;
  for (const int one : cpus) expected.push_back(one == cpu ? 400 : 0);
  const std::string pinned =
      fmt::format("-e {} taskset -c {} {}", known.uprobe, cpu, known.program);
  CHECK(counts_in(output_of("ocount --json -s -c " + pinned)) == expected);
  CHECK(output_of(fmt::format("ocount -b -c -C {} {}", cpu, pinned)) ==
        fmt::format("\n{},{},400,100.00\n", cpu, known.uprobe));
}

TEST_CASE("ocount agrees with perf stat") {
  NEEDS_PROBES();
  NEEDS_PERF();
  const KnownCounts known;
  const std::string work = fmt::format("-e {},{},page-faults {} 2500 tree", known.tracepoint,
                                       known.watchpoint, known.program);
  // perf mounts tracefs, and leaves it.
  output_of("unshare -m perf stat -x, -o perf.csv " + work, known.directory.path());
  const std::string csv = read_file(known.directory / "perf.csv");
  Counts perfs;
  for (const std::string_view line : split(csv, '\n')) {
    if (const auto count = parse_unsigned(line.substr(0, line.find(',')))) perfs.push_back(*count);
  }
  const Counts ours = counts_in(output_of("ocount --json " + work));
  REQUIRE(perfs.size() == 3);
  CHECK(ours.at(0) == perfs[0]);
  CHECK(ours.at(1) == perfs[1]);
  CHECK(ours.at(2) == Approx(perfs[2]).margin(60));  // Loading a program takes a few more or less.
}

TEST_CASE("ocount finds tracepoints whether or not tracefs is mounted, and mounts nothing") {
  NEEDS_PROBES();
  const KnownCounts known;
  const char* setup = GENERATE("umount -qa -t tracefs,debugfs; true",
                               "mountpoint -q /sys/kernel/tracing || "
                               "mount -t tracefs none /sys/kernel/tracing");
  const std::string script = fmt::format(
      "{}; before=$(cat /proc/mounts); ocount --json -e SYSCALLS:Sys_Enter_GetPriority {} 5 && "
      "test \"$before\" = \"$(cat /proc/mounts)\"",
      setup, known.program);
  CHECK(counts_in(output_of("unshare -m sh -c " + quote(script))) == Counts{20});
}

TEST_CASE("ocount passes on the command's exit status") {
  NEEDS_COUNTING();
  CHECK(run("ocount sh -c 'exit 7'").status == 7);
  CHECK(run("ocount sh -c 'kill -TERM $$'").status == 128 + SIGTERM);

  const TempDir directory;
  const std::string kept = directory.write("counts", "earlier");
  const Outcome missing = run("ocount -f " + kept + " no-such-program");
  CHECK(missing.status == 127);
  CHECK_THAT(missing.err, Contains("cannot run no-such-program"));
  CHECK(read_file(kept) == "earlier");
}

TEST_CASE("one event that is not supported does not fail the others") {
  NEEDS_COUNTING();
  const Outcome outcome = run("ocount -e OFF_CPU,page-faults true");
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, Catch::Matches("[^]*\tOFF_CPU +not supported [^]*"
                                         "\tpage-faults +[1-9][0-9,]* +100.00\n"));
  CHECK_THAT(outcome.err, Contains("OFF_CPU is not supported: "));
}

TEST_CASE("ocount --repeat runs the command that often") {
  NEEDS_COUNTING();
  const TempDir directory;
  output_of("ocount --repeat 3 --json -f out -e faults sh -c 'echo >>runs'", directory.path());
  const auto json = nlohmann::json::parse(read_file(directory / "out"));
  CHECK(read_file(directory / "runs") == "\n\n\n");
  CHECK(json["runs"] == 3);
  CHECK(json["counts"][0].contains("error_percent"));
}

TEST_CASE("ocount's intervals add up to the total") {
  NEEDS_PROBES();
  const KnownCounts known;
  const std::string out = output_of(fmt::format(
      "ocount --json -i 100 -e {0} sh -c '{1} 10; sleep 0.3; {1} 5'", known.uprobe, known.program));
  std::uint64_t total = 0;
  for (const std::string_view line : split(trim(out), '\n')) {
    total += counts_in(std::string(line)).at(0);
  }
  CHECK(total == 60);
  CHECK_THAT(output_of("ocount -b -s -i 100:2 -e faults"),
             Catch::Matches(R"((\ntimestamp,\d+\.\d\npage-faults,\d+,100.00\n){2})"));
}

TEST_CASE("ocount ends with the process that it counts") {
  NEEDS_COUNTING();
  const Background target("exec sleep 600");
  Background ocount(fmt::format("exec ocount -p {}", target.pid()));
  REQUIRE(eventually([&] { return ocount.err().find("to stop counting") != std::string::npos; }));
  ::kill(target.pid(), SIGKILL);
  CHECK_THAT(ocount.wait().out, Contains("for the specified process(es):"));
}

TEST_CASE("without privilege, ocount counts user mode and says so") {
  SKIP_UNLESS(
      nobody_can_profile() && read_kernel_number("/proc/sys/kernel/perf_event_paranoid") == 2,
      "it needs root, and kernel.perf_event_paranoid at 2");
  const Outcome outcome = run(as_nobody("ocount -b -e faults,cs true"));
  CHECK_THAT(outcome.out, Contains("page-faults:0:0:1,") && Contains("switches,not supported"));
  CHECK_THAT(outcome.err, Contains("user mode only"));
  const Outcome refused = run(as_nobody("ocount -s true"));
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Contains("perf_event_paranoid"));
}

TEST_CASE("ocount refuses a bad command line before it runs anything") {
  const auto [arguments, message] = GENERATE(table<std::string, std::string>({
      {"", "nothing to count"},
      {"-s -p 1 echo ran", "more than one target"},
      {"-c echo ran", "--separate-cpu needs"},
      {"-C 60000 echo ran", "not online"},
      {"-p 2147483647 echo ran", "no process"},
      {"--repeat 0 echo ran", "number of runs"},
      {"-i soon echo ran", "interval"},
      {"-e page-fault echo ran", "did you mean page-faults"},
      {"-f /no/such/file echo ran", "/no/such/file"},
  }));
  const Outcome outcome = run("ocount " + arguments);
  CHECK(outcome.status == 1);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, Contains(message));
}

}  // namespace
}  // namespace oprof::test
