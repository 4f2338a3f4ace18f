// The commands of the manual and of old tutorials, as typed, on the default directories.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tests/e2e/control/private_machine.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Catch::Contains;

TEST_CASE("the main job works as typed") {
  NEEDS_PRIVATE_MACHINE();
  const PrivateMachine machine;
  const Spinner program(machine.files);
  const Outcome start = machine.run("opcontrol --init --event=L2_CACHE_MISS:500 --start");
  REQUIRE(start.status == 0);
  CHECK(start.out ==
        "Using 2.6+ OProfile kernel interface.\n"
        "Using log file /var/lib/oprofile/samples/oprofiled.log\n"
        "Daemon started.\nProfiler running.\n");
  program.spin(0.3);
  CHECK(machine.type("opcontrol --dump").empty());
  const std::string status = machine.type("opcontrol --status");
  CHECK_THAT(status, Contains("Event 0: L2_CACHE_MISS:500:"));
  // With a real counter, this program may miss no cache at all.
  if (status.find("Sampled as: TIMER") != std::string::npos) {
    CHECK_THAT(start.err, Contains("warning") && Contains("L2_CACHE_MISS"));
    CHECK_THAT(machine.type("opreport -l --merge=all image:" + program.path),
               Contains("TIMER") && Contains(" heavy\n") && Contains(" medium\n"));
  }
  CHECK(machine.type("opcontrol --shutdown") == "Stopping profiling.\nKilling daemon.\n");
  CHECK_THAT(machine.type("cat /var/lib/oprofile/samples/oprofiled.log"),
             Contains("\nNr. non-backtrace samples: "));
}

TEST_CASE("the tutorial sequence works as typed") {
  NEEDS_PRIVATE_MACHINE();
  const PrivateMachine machine;
  const Spinner program(machine.files);
  machine.type("opcontrol --init");
  machine.type("opcontrol --setup --separate=all --no-vmlinux");
  machine.type("opcontrol --reset");
  CHECK_THAT(machine.type("opcontrol --start"), Catch::StartsWith("Using default event: "));
  machine.type(fmt::format("./{0} 0.2 & ./{0} 0.2; wait", program.name));
  machine.type("opcontrol --dump");
  CHECK(machine.type("opcontrol --stop") == "Stopping profiling.\n");
  CHECK_THAT(machine.type("opreport --merge=all"), Contains(program.name));
  CHECK_THAT(machine.type("opreport -l image:" + program.name),
             Contains("samples  %        samples  %") && Contains(" heavy\n"));
  CHECK(machine.type("opcontrol --save=NAME") == "Signalling daemon... done\n");
  CHECK_THAT(machine.type("opreport session:NAME"), Contains(program.name));
  CHECK(machine.type("opcontrol -h") == "Killing daemon.\n");
  CHECK(machine.type("opcontrol --deinit").empty());
  CHECK(machine.type("opcontrol --status") ==
        "Daemon not running\nSession-dir: /var/lib/oprofile\n"
        "Separate options: library kernel thread cpu\nvmlinux file: none\n"
        "Image filter: none\nCall-graph depth: 4096\n");
}

TEST_CASE("opcontrol --session-dir is remembered from a setting, until --deinit") {
  NEEDS_PRIVATE_MACHINE();
  const PrivateMachine machine;
  const auto chosen = [&](const std::string& prefix = "") {
    return nlohmann::json::parse(machine.type(prefix + "opcontrol --status --json"))["session_dir"];
  };
  machine.type("opcontrol --session-dir=mine --reset");
  CHECK(chosen() == "/var/lib/oprofile");
  machine.type("opcontrol --session-dir='my profile' --callgraph=4");
  CHECK(chosen() == machine.files / "my profile");
  CHECK(chosen("OPROFILE_SESSION_DIR=/var/lib/other ") == "/var/lib/other");
  machine.type("opcontrol --session-dir=/var/lib/oprofile-history --idle");
  machine.type("opcontrol --history --deinit");
  CHECK(chosen() == machine.files / "my profile");
  machine.type("opcontrol --deinit");
  CHECK(chosen() == "/var/lib/oprofile");
}

TEST_CASE("the history has its own daemon and defaults, out of a tutorial's reach") {
  NEEDS_PRIVATE_MACHINE();
  const PrivateMachine machine;
  const Spinner program(machine.files);
  const auto status =
      nlohmann::json::parse(machine.type("opcontrol --history --start --status --json"));
  CHECK_THAT(status["events"][0]["spec"], Contains(":99Hz:"));
  CHECK(status["settings"]["callgraph"] == 4096);
  CHECK(status["settings"]["cmdline"] == false);
  program.spin(0.4);
  machine.type("opcontrol --start; opcontrol --reset --deinit; rm -rf /var/lib/oprofile");
  CHECK(Folded(machine.type("opreport --history --format=folded since:10m")).of_comm(program.name) >
        10);
  machine.type("opcontrol --history --shutdown");
}

TEST_CASE("only root and the group oprofile get at a system-wide session") {
  NEEDS_PRIVATE_MACHINE();
  SKIP_UNLESS(nobody_can_profile(), "the user nobody cannot run our programs");
  const PrivateMachine machine;
  const Spinner program(machine.files);
  const std::string member =
      fmt::format("setpriv --reuid=65534 --regid=65534 --groups={} ", kTestGroupId);
  const std::string outsider = "setpriv --reuid=65534 --regid=65534 --clear-groups ";
  machine.type("umask 077; opcontrol --event=TIMER --start");
  program.spin(0.1);
  machine.type("opcontrol --save=first");
  program.spin(0.1);

  CHECK(machine.run(member + "opcontrol --dump").status == 0);
  CHECK_THAT(machine.type(member + "opcontrol --status"), Contains("Daemon running"));
  CHECK_THAT(machine.type(member + "opreport"), Contains(program.name));
  CHECK_THAT(machine.type(member + "opreport session:first"), Contains(program.name));
  CHECK_THAT(machine.run(member + "opcontrol --reset").err, Contains("root") && Contains("sudo"));
  for (const char* command : {"opreport", "opcontrol --dump", "opcontrol --status"}) {
    const Outcome refused = machine.run(outsider + command);
    CHECK(refused.status == 1);
    CHECK_THAT(refused.err, Contains("usermod") && Contains("oprofile"));
  }
  CHECK(machine.run(outsider + "find /var/lib/oprofile -type f -size +0 -readable").out ==
        "/var/lib/oprofile/daemonrc\n");
  machine.type("opcontrol --shutdown");
  CHECK_THAT(machine.type(member + "opreport"), Contains(program.name));
}

}  // namespace
}  // namespace oprof::test
