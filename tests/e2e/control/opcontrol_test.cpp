#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tests/e2e/control/private_machine.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Catch::Contains;

TEST_CASE("opcontrol without a daemon says what scripts expect") {
  NEEDS_ROOT();
  const TestDaemon daemon("");
  const Outcome usage = run("opcontrol");
  CHECK((usage.status == 0 && usage.out.empty() && usage.err.starts_with("Usage: ")));
  for (const char* action : {"--stop", "--shutdown"}) {
    const Outcome outcome = daemon.try_control(action);
    CHECK(outcome.status == 0);
    CHECK(outcome.err == "Daemon not running\n");
  }
  const Outcome dump = daemon.try_control("--dump");
  CHECK(dump.status == 1);
  CHECK_THAT(dump.err, Catch::StartsWith("Unable to complete dump of oprofile data"));
  const Outcome save = daemon.try_control("--save=x --reset");
  CHECK(save.status == 0);
  CHECK(save.err == daemon.path() + "/samples/current doesn't exist: nothing to save\n");
  CHECK_FALSE(path_exists(daemon.path()));
  CHECK(daemon.control("--list-events") == output_of("ophelp"));
}

TEST_CASE("settings are stored, shown, and forgiven what word processors do to them") {
  NEEDS_ROOT();
  const TestDaemon daemon("");
  const Outcome outcome = daemon.try_control(
      "--setup \u2013event= timer:500000 -e page-faults:10 -p kernel -c 16 --buffer-size=65536 "
      "--image /bin/sh --xen=/boot/xen --max-size=1G --max-age=36h --max-overhead=0.5% "
      "--no-cmdline");
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err,
             Contains("--buffer-size has no effect") && Contains("--xen has no effect"));
  CHECK(daemon.control("--status") ==
        fmt::format(
            "Daemon not running\nSession-dir: {}\nEvent 0: TIMER:500000:0:1:1\n"
            "Event 1: page-faults:10:0:1:1\nSeparate options: library kernel\n"
            "vmlinux file: none\nImage filter: {}\nCall-graph depth: 16\nBuffer size: 65536\n",
            daemon.path(), real_path("/bin/sh").value()));
  CHECK_THAT(daemon.control("--status --verbose"),
             Contains("Max size: 1GiB\nMax age: 36h\nMax overhead: 0.5%\n") &&
                 Contains("Command lines: not recorded"));
}

TEST_CASE("a refused command names the cause, and changes nothing") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const TestDaemon daemon("--event=TIMER --start");
  program.spin(0.05);
  daemon.control("--save=taken");
  program.spin(0.05);
  daemon.control(GENERATE("--stop", "--shutdown"));
  const auto state = [&] {
    return daemon.control("--status") + read_file(daemon.path() + "/daemonrc") +
           daemon.report("--no-header") + output_of("ls " + quote(daemon.path() + "/samples"));
  };
  const std::string before = state();
  const std::pair<std::string, std::string> refusals[] = {
      {"--strat", "did you mean --start"},
      {"stop", "Unknown option \"stop\""},
      {"--event=CPU_CLK_UNHALTD:100000", "CPU_CLK_UNHALTED"},
      {"--event=TIMER:many", "Invalid count"},
      {"--event=TIMER:1", "below the minimum"},
      {"--event=uprobe:/no/such/file:main", "/no/such/file"},
      {"--separate=threads", "choose from"},
      {"--callgraph=-1", "stack depth"},
      {"--max-age=7", "unit"},
      {"--vmlinux=/no/such/vmlinux", "No such file"},
      {"--vmlinux=" + files.write("vmlinuz", "MZ packed"), "compressed"},
      {"--save=taken", "already exists"},
      {"--save=../escape", "no slash"},
      {"--json", "--status"},
  };
  for (const auto& [argument, message] : refusals) {
    const Outcome outcome = daemon.try_control("--reset --idle --start " + argument);
    INFO(argument);
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, Contains(message));
  }
  CHECK(state() == before);
}

TEST_CASE("a refusal does not even create the directory") {
  NEEDS_ROOT();
  const TestDaemon daemon("");
  CHECK(daemon.try_control("--init --event=NO_SUCH_EVENT --start").status == 1);
  if (daemon.status()["machine"]["hardware_counters"] == false) {
    CHECK(daemon.try_control("--strict-events --event=CPU_CLK_UNHALTED:100000").status == 1);
  }
  CHECK_FALSE(path_exists(daemon.path()));
}

TEST_CASE("a bad daemonrc stops a start, but never a shutdown") {
  NEEDS_ROOT();
  const TestDaemon daemon("--event=TIMER --start-daemon");
  write_file(daemon.path() + "/daemonrc", "IDLE=0\nCALLGRAPH=deep\n", 0644);
  CHECK(daemon.control("--shutdown") == "Killing daemon.\n");
  const Outcome start = daemon.try_control("--start");
  CHECK(start.status == 1);
  CHECK_THAT(start.err, Contains(daemon.path() + "/daemonrc:2: CALLGRAPH") && Contains("4096"));
  CHECK(daemon.pid() == 0);
}

TEST_CASE("new settings reach a running daemon, and earlier samples stay") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner first(files);
  const Spinner second(files);
  const TestDaemon daemon("--event=TIMER --start");
  const pid_t pid = daemon.pid();
  first.spin(0.2);
  daemon.control("--callgraph=64 --event=TIMER:499Hz");
  second.spin(0.2);
  CHECK(daemon.pid() == pid);
  CHECK(daemon.status()["events"][0]["spec"] == "TIMER:499Hz:0:1:1");
  const Folded flat = daemon.folded("comm:" + first.name);
  CHECK(flat.self("heavy") > 20);
  CHECK(flat.through("main") < flat.total() / 2);
  const Folded deep = daemon.folded("comm:" + second.name);
  CHECK(deep.through("main") > deep.total() / 2);
}

TEST_CASE("save and reset cut the profile where they are typed, and sampling carries on") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner saved(files);
  const Spinner erased(files);
  const Spinner unseen(files);
  const Spinner kept(files);
  const TestDaemon daemon("--event=TIMER --start");
  saved.spin(0.1);
  daemon.control("--save=one");
  erased.spin(0.1);
  daemon.control("--reset");
  kept.spin(0.1);
  daemon.control("--stop");
  CHECK(daemon.control("--stop").empty());
  unseen.spin(0.1);
  CHECK(daemon.control("--start") == "Profiler running.\n");

  const Folded one = daemon.folded("session:one");
  const Folded current = daemon.folded();
  CHECK(one.of_comm(saved.name) > 50);
  CHECK(current.of_comm(kept.name) > 50);
  CHECK(one.of_comm(erased.name) + current.of_comm(erased.name) == 0);
  CHECK(current.of_comm(saved.name) + current.of_comm(unseen.name) == 0);

  // Whatever the order typed, the save comes before the reset.
  daemon.control("--reset --shutdown --save=two");
  CHECK(daemon.folded("session:two").of_comm(kept.name) == current.of_comm(kept.name));
  CHECK_FALSE(path_exists(daemon.path() + "/samples/current"));
}

}  // namespace
}  // namespace oprof::test
