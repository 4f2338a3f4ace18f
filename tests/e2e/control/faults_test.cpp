// Short forms of what scripts/soak does at length.
#include <fmt/format.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "libop/base/text.h"
#include "libop/ipc/process_status.h"
#include "libop/ipc/socket.h"
#include "libop/store/segment_list.h"
#include "tests/e2e/control/private_machine.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Catch::Contains;

TEST_CASE("after kill -9, what a dump confirmed is there once, and --start just works") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const TestDaemon daemon("--event=TIMER --start");
  std::uint64_t confirmed = 0;
  for (int round = 0; round < 4; ++round) {
    program.spin(0.05);
    daemon.control("--dump");
    const std::uint64_t now = daemon.folded().of_comm(program.name);
    CHECK(now > confirmed);
    confirmed = now;

    const Background in_flight(daemon.command("opcontrol", "--dump"));
    ::usleep(round * 3000);
    ::kill(daemon.pid(), SIGKILL);
    CHECK(daemon.status()["state"] == "stopped");
    CHECK(daemon.folded().of_comm(program.name) == confirmed);
    const Outcome start = daemon.try_control("--start");
    REQUIRE(start.status == 0);
    CHECK(start.err == "Detected stale lock file. Removing.\n");
    CHECK(daemon.folded().of_comm(program.name) == confirmed);
  }
}

TEST_CASE("opcontrols that run at once start one daemon, and lose no setting") {
  NEEDS_ROOT();
  const TestDaemon daemon("");
  const std::string output = output_of(
      fmt::format("for setting in --idle --no-cmdline --callgraph=7 --max-age=1d --event=TIMER; do"
                  "  {} $setting || echo FAILED & done; wait",
                  daemon.command("opcontrol", "--start")));
  CHECK_THAT(output, !Contains("FAILED"));
  CHECK(output.find("Daemon started.") == output.rfind("Daemon started."));
  const nlohmann::json settings = daemon.status()["settings"];
  CHECK((settings["idle"] == true && settings["cmdline"] == false && settings["callgraph"] == 7));
  CHECK((settings["max_age_seconds"] == 86400 && settings["events"].size() == 1));
}

TEST_CASE("reports, dumps, saves, resets and settings all work at once") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const TestDaemon daemon("--event=TIMER --start");
  const pid_t pid = daemon.pid();
  program.spin(0.05);
  daemon.control("--save=fixed");
  const Outcome storm = run(fmt::format(
      R"(repeat() {{ for i in 1 2 3 4; do eval "$1" >/dev/null || echo "FAILED: $1"; done & }}
         export OPROFILE_SESSION_DIR={}
         repeat '{} 0.05'; repeat 'opcontrol --dump'; repeat 'opcontrol --reset'
         repeat 'opcontrol --save=s$i'; repeat 'opcontrol --callgraph=$i'
         repeat 'opcontrol --status --verbose'; repeat 'opreport -l session:current,fixed'; wait)",
      quote(daemon.path()), program.path));
  INFO(storm.err);
  CHECK(storm.out.empty());
  CHECK(daemon.pid() == pid);
}

TEST_CASE("a stalled client and a reader that never finishes hold nothing up") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const TestDaemon daemon("--event=TIMER --start");
  program.spin(0.05);
  daemon.control("--dump");
  const UniqueFd client = new_packet_socket();
  REQUIRE(SocketAddress(daemon.path()).connect(client.get()) == 0);
  const Segments reader = open_segments(daemon.path() + "/samples/current");
  const std::size_t slices = reader.list.at(0).open()->slices().size();

  program.spin(0.1);
  daemon.control("--dump --save=one");
  CHECK(daemon.folded("session:one").of_comm(program.name) > 100);
  program.spin(0.1);
  daemon.control("--shutdown");
  CHECK(daemon.folded().of_comm(program.name) > 50);
  CHECK(reader.list.at(0).open()->slices().size() == slices);
}

TEST_CASE("a frozen daemon hangs no tool, and a refused reset stays undone") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const TestDaemon daemon("--event=TIMER --start");
  program.spin(0.1);
  daemon.control("--dump");
  const pid_t pid = daemon.pid();
  ::kill(pid, SIGSTOP);
  REQUIRE(eventually([&] { return process_status_field(std::to_string(pid), "State")[0] == 'T'; }));
  CHECK(daemon.status()["daemon"]["pid"] == pid);
  CHECK_THAT(daemon.try_control("--reset").err, Contains(fmt::format("kill -CONT {}", pid)));
  const std::uint64_t samples = daemon.folded().of_comm(program.name);
  ::kill(pid, SIGCONT);
  CHECK(samples > 50);
  CHECK(daemon.folded().of_comm(program.name) == samples);
}

TEST_CASE("on a full disk, old data stays readable and recording resumes by itself") {
  NEEDS_PRIVATE_MACHINE();
  const PrivateMachine machine;
  const Spinner before(machine.files);
  const Spinner after(machine.files);
  const auto samples_of = [&](const Spinner& program) {
    return Folded(machine.type("opreport --format=folded")).of_comm(program.name);
  };
  const std::string start = "opcontrol --event=TIMER --start --image=" + machine.files / "spin*";
  machine.type(
      "mkdir disk; mount -t tmpfs -o size=8m,mode=755 disk disk; ln -s $PWD/disk "
      "/var/lib/oprofile");
  machine.type(start);
  before.spin(0.1);
  const std::uint64_t stored = samples_of(before);
  REQUIRE(machine.run("cat /dev/zero >disk/filler").status != 0);

  // The database may have a little room left in its own files.
  CHECK(eventually([&] {
    after.spin(0.02);
    return machine.run("opcontrol --dump").status == 1;
  }));
  CHECK_THAT(machine.type("opcontrol --status"), Contains("Cannot store samples"));
  CHECK(samples_of(before) == stored);

  machine.type("rm disk/filler");
  after.spin(0.1);
  CHECK(samples_of(after) > 50);
  CHECK(samples_of(before) == stored);
  CHECK_THAT(machine.type("opcontrol --status --verbose"), !Contains("Cannot store"));
  machine.type("opcontrol --shutdown");
}

TEST_CASE("a file system that cannot hold the database is refused before the command runs") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("bindfs");
  const TempDir here;
  output_of("mkdir real share", here.path());
  const auto on_share = [&](const std::string& script) {
    // Such as a virtual machine's shared folder, it caches nothing. Its server ends with the
    // script.
    return run(
        "unshare -mpf --mount-proc sh -ec " + quote("bindfs -o direct_io real share; " + script),
        here.path());
  };
  SKIP_UNLESS(on_share("true").status == 0, "it cannot mount a FUSE file system");

  const Outcome refused = on_share("operf -d share/session touch ran");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.err, Contains("cannot map a file for writing") && Contains("oparchive"));
  CHECK_FALSE(path_exists(here / "ran"));

  output_of("operf " + build_workload(here, "shares.c") + " 0.1", here.path());
  CHECK_THAT(on_share("oparchive -o share/kept/; opreport archive:share/kept -l").out,
             Contains("heavy"));
}

TEST_CASE("a clock that jumps a year ahead under the daemon expires nothing") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const TestDaemon daemon("");
  const std::string start = fmt::format(
      "LD_PRELOAD={} CLOCK_JUMP_FILE={} {}", build_workload(files, "clock-jump.c", "-shared -fPIC"),
      files / "jumped", daemon.command("opcontrol", "--event=TIMER --start"));
  output_of(start);
  program.spin(0.1);
  daemon.control("--shutdown");
  const std::uint64_t samples = daemon.folded().of_comm(program.name);
  REQUIRE(samples > 50);

  output_of(start);
  daemon.control("--dump");
  files.write("jumped", "");
  // Old data is made coarser only after what is too old has gone.
  CHECK(eventually([&] {
    daemon.control("--dump --max-size=1G");
    return read_file(daemon.path() + "/samples/oprofiled.log").find("coarser") != std::string::npos;
  }));
  daemon.control("--shutdown");
  CHECK(daemon.folded().of_comm(program.name) == samples);
}

TEST_CASE("a database from a newer version is not added to, and a damaged one stops no start") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const TestDaemon daemon("--event=TIMER --start");
  program.spin(0.05);
  daemon.control("--shutdown");
  const std::string current = daemon.path() + "/samples/current";
  const std::string segment = current + "/" + list_directory(current).at(0);
  std::string bytes = read_file(segment);
  bytes.at(63) = 99;  // SQLite's user_version.
  write_file(segment, bytes);
  for (const Outcome& outcome :
       {daemon.try_control("--start"), run(daemon.command("operf", "-a true"))}) {
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, Contains("newer"));
  }
  CHECK(read_file(segment) == bytes);

  write_file(segment, "damaged");
  daemon.control("--start");
  CHECK(read_file(segment) == "damaged");
}

}  // namespace
}  // namespace oprof::test
