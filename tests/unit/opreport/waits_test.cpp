#include <algorithm>

#include "libop/base/text.h"
#include "report/analysis/process_tree.h"
#include "tests/support/catch.h"
#include "tests/unit/opreport/examples.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;

Process process_of(std::uint32_t pid, std::uint32_t parent, Nanoseconds start, Nanoseconds wall,
                   Nanoseconds cpu, std::string command) {
  const std::string name = command.substr(0, command.find(' '));
  std::replace(command.begin(), command.end(), ' ', '\0');
  return {0, pid, kProfileStart + start, parent, kProfileStart + start + wall, cpu, name, command};
}

TEST_CASE(
    "opreport --wall adds each thread's states up, and folds only the threads that never ran") {
  ProfileBuilder builder;
  const EventId off_cpu = builder.event({.name = "OFF_CPU", .kind = EventKind::kOffCpu});
  const auto wait = [&](std::uint32_t tid, Nanoseconds time, const char* state, const char* waker) {
    builder.add({.stack = {"_start", "main", "read", "kallsyms!vfs_read", "kallsyms!pipe_read"},
                 .weight = static_cast<std::uint64_t>(time),
                 .event = off_cpu,
                 .tid = tid,
                 .subject = state,
                 .peer = waker});
  };
  builder.add({{"_start", "main", "work"}, 1000});
  wait(100, 4 * kSecond, "parked", "");
  wait(100, 3 * kSecond, "blocked", "feed\033er:7");
  wait(100, 2 * kSecond, "runnable", "");
  wait(101, 10 * kSecond, "parked", "");
  wait(102, 10 * kSecond, "parked", "");

  const Profile profile = builder.build();
  CHECK(opreport("--wall -n", profile) ==

        "    10.000      1.000      2.000      7.000      0.000  demo (pid 100)\n"
        "    20.000      0.000      0.000     20.000      0.000  2 threads parked the whole time\n"
        "\ndemo (pid 100): 10.000 s\n"
        "  running: 1.000 s, 10.0%\n"
        "     1.000  work < main\n"
        "  waiting for a CPU: 2.000 s, 20.0%\n"
        "     2.000  read < main [pipe_read]\n"
        "  blocked: 7.000 s, 70.0%\n"
        "     7.000  read < main [pipe_read], woken by feed\\x1ber:7\n"
        "\n2 threads parked the whole time: 20.000 s\n"
        "  blocked: 20.000 s, 100.0%\n"
        "    20.000  read < main [pipe_read], not woken yet\n");
  CHECK_THAT(opreport("--wall", profile),
             Contains("  wall (s)    running   runnable    blocked  (stalled)  thread\n"));
  std::uint64_t total = 0;
  const std::string csv = opreport("--wall -n --format=csv", profile);
  for (const std::string_view row : split(trim(csv), '\n'))
    total += parse_unsigned(split(row, ',').at(7)).value();
  CHECK(total == 30 * kSecond);
}

TEST_CASE(
    "opreport --wall parks a pool that was started and never used, but not a few such threads") {
  const std::uint32_t threads = GENERATE(3, 50);
  ProfileBuilder builder;
  const EventId off_cpu = builder.event({.name = "OFF_CPU", .kind = EventKind::kOffCpu});
  for (std::uint32_t tid = 101; tid < 101 + threads; ++tid) {
    builder.add({.stack = {"worker"},
                 .weight = 9 * kSecond,
                 .event = off_cpu,
                 .tid = tid,
                 .subject = "blocked"});
  }
  Profile profile = builder.build();
  for (Count& count : profile.counts) count.longest = count.weight;
  CHECK(std::ranges::count(opreport("--wall -n --format=csv", profile), '\n') ==
        (threads == 3 ? 3 : 1));
  CHECK((opreport("--wall", profile).find("threads parked") != std::string::npos) ==
        (threads == 50));
}

TEST_CASE("opreport --syscalls sums the calls that failed with the others") {
  ProfileBuilder builder;
  const EventId event = builder.event({.name = "SYSCALL_TIME", .kind = EventKind::kSyscallTime});
  builder.add({.stack = {"main", "open"},
               .samples = 3,
               .weight = 9000,
               .event = event,
               .subject = "openat"});
  builder.add({.stack = {"probe", "open"},
               .samples = 1,
               .weight = 1000,
               .event = event,
               .subject = "openat",
               .failed = true});
  CHECK_THAT(opreport("--syscalls", builder.build()),
             Contains("100.00    0.000010         2.5    0.000000         4         1  openat\n") &&
                 Contains(" 10.00    0.000001         1  demo: open < probe\n"));
}

TEST_CASE("a view without its event says how to record it") {
  const Profile profile = ProfileBuilder().add({{"main"}}).build();
  CHECK_THROWS_WITH(opreport("--wall", profile), Contains("OFF_CPU"));
  CHECK_THROWS_WITH(opreport("--locks", profile), Contains("LOCK_WAIT"));
  CHECK_THROWS_WITH(opreport("--processes", profile), Contains("no record of processes"));
}

TEST_CASE("a compiler's source is its one input, not a file that an option names") {
  const auto source = [](const char* command) {
    return compiled_source(process_of(1, 0, 0, 0, 0, command));
  };
  CHECK(source("/usr/bin/aarch64-linux-gnu-g++-12 -MD -MF a.d -o a.cpp.o -c a.cpp") == "a.cpp");
  CHECK(source("cc1plus -MD a.d x/a.cc -dumpbase a.cc -dumpbase-ext .cc") == "x/a.cc");
  CHECK(source("gcc a.c b.c").empty());
  CHECK(source("grep main a.c").empty());
  CHECK(source("").empty());
}

TEST_CASE("a child belongs to the process that had its parent's pid at the time") {
  Profile profile = ProfileBuilder().add({{"main"}}).build();
  profile.processes = {process_of(5, 1, 0, kSecond, 100, "old"),
                       process_of(5, 1, 2 * kSecond, kSecond, 200, "new"),
                       process_of(6, 5, 2 * kSecond + 1, kSecond, 30, "child")};
  const ProcessTree tree(profile);
  CHECK(tree.nodes[0].tree_cpu == 100);
  CHECK(tree.nodes[1].tree_cpu == 230);
}

TEST_CASE("opreport --processes folds a crowd, ranks the sources and finds the idle time") {
  ProfileBuilder builder;
  for (Nanoseconds at = 0; at < 10 * kSecond; at += kTick) {
    builder.add({.stack = {"main"}, .samples = 100, .pid = 11, .at = at});
    if (at < 4 * kSecond) builder.add({.stack = {"main"}, .samples = 100, .pid = 12, .at = at});
  }
  Profile profile = builder.build();
  profile.hosts[0].cpu_count = 2;
  for (Task& task : profile.tasks) task.process_start = kProfileStart;
  profile.processes = {process_of(10, 1, 0, 10 * kSecond, 0, "make -j2"),
                       process_of(11, 10, 0, 10 * kSecond, 10 * kSecond, "cc -c /src/lib/big.c"),
                       process_of(12, 10, 0, 4 * kSecond, 4 * kSecond, "cc -c /src/small.c")};
  for (std::uint32_t i = 0; i < 100; ++i) {
    profile.processes.push_back(process_of(20 + i, 10, kSecond, kMillisecond, kMillisecond, "sed"));
  }

  const std::string text = opreport("--processes", profile);
  CHECK_THAT(text, Contains("10.000     0.000    10.000    14.100 |------"));
  CHECK_THAT(text, Contains("(100 more: 100 sed)"));
  CHECK_THAT(text, Contains("|222222222222111111111111111111|"));
  CHECK_THAT(text, Contains("10.000       11  lib/big.c\n    0.000     4.000     4.000       12"));
  CHECK_THAT(text, Contains("      4.0       6.0         1  cc lib/big.c\n"));
  CHECK_THAT(opreport("--processes -t 0", profile), !Contains("more:"));
}

}  // namespace
}  // namespace oprof::test
