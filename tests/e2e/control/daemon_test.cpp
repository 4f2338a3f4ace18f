#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/socket.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "libop/base/text.h"
#include "libop/ipc/process_status.h"
#include "libop/ipc/socket.h"
#include "tests/e2e/control/private_machine.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Catch::Contains;

TEST_CASE("oprofiled --foreground reports readiness, and obeys its signals") {
  NEEDS_ROOT();
  const TempDir files;
  const UniqueFd manager(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  REQUIRE(SocketAddress(files.path()).bind(manager.get()) == 0);
  const TestDaemon daemon("");
  Background service(fmt::format("NOTIFY_SOCKET={} exec {}", quote(files / kSocketName),
                                 daemon.command("oprofiled", "--foreground -e TIMER:200Hz")));
  REQUIRE(eventually([&] { return receive_packet(manager.get()) == "READY=1"; }));
  CHECK(daemon.status()["state"] == "running");

  // A setting changes what it names, and leaves the daemon's own options in force and unstored.
  daemon.control("--idle");
  CHECK(daemon.status()["events"][0]["spec"] == "TIMER:200Hz:0:1:1");
  CHECK_THAT(read_file(daemon.path() + "/daemonrc"), !Contains("TIMER") && Contains("IDLE=1"));

  ::kill(service.pid(), SIGUSR2);
  CHECK(eventually([&] { return daemon.status()["state"] == "paused"; }));
  const std::string log = daemon.path() + "/samples/oprofiled.log";
  remove_tree(log);
  ::kill(service.pid(), SIGHUP);
  CHECK(eventually([&] { return path_exists(log); }));
  ::kill(service.pid(), SIGUSR1);
  CHECK(eventually([&] { return daemon.status()["state"] == "running"; }));

  const Outcome second = run(daemon.command("oprofiled", ""));
  CHECK(second.status == 1);
  CHECK_THAT(second.err, Contains(fmt::format("in use by oprofiled (pid {})", service.pid())));

  ::kill(service.pid(), SIGTERM);
  CHECK(service.wait().status == 0);
  CHECK(receive_packet(manager.get()) == "STOPPING=1");
  CHECK(list_directory(daemon.path()) ==
        std::vector<std::string>{".oprof_session", "daemonrc", "images", "samples"});
}

TEST_CASE("the daemon holds no more than it needs") {
  NEEDS_ROOT();
  const TestDaemon daemon("");
  // The pipe must close, though the daemon outlives the command.
  output_of("ulimit -S -c hard; " + daemon.command("opcontrol", "--start 2>&1 7>&1 | cat"));
  const std::string pid = std::to_string(daemon.pid());
  for (const std::string& thread : list_directory("/proc/" + pid + "/task")) {
    const std::uint64_t held = parse_unsigned(process_status_field(thread, "CapPrm"), 16).value();
    for (const int needless : {CAP_DAC_OVERRIDE, CAP_SYS_MODULE, CAP_SYS_RAWIO, CAP_NET_RAW,
                               CAP_SYS_BOOT, CAP_MKNOD, CAP_FOWNER, CAP_SETPCAP}) {
      CHECK((held >> needless & 1) == 0);
    }
  }
  CHECK(process_status_field(pid, "NoNewPrivs") == "1");
  CHECK(output_of("prlimit --core --raw --noheadings -o SOFT,HARD --pid " + pid) == "0 0\n");
  CHECK(read_link("/proc/" + pid + "/cwd") == "/");
}

TEST_CASE("a directory that another user could tamper with is refused") {
  NEEDS_ROOT();
  const TestDaemon daemon("");
  const std::string tampering = GENERATE("chmod 777 session", "chown 65534 .", "chmod 775 .",
                                         "touch session/daemonrc; chown 65534 session/daemonrc");
  output_of("mkdir -m 755 session; " + tampering, parent_directory(daemon.path()));
  for (const Outcome& outcome :
       {daemon.try_control("--start"), run(daemon.command("oprofiled", ""))}) {
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err,
               Contains("another user could tamper with") && Contains("--session-dir"));
  }
  CHECK_FALSE(path_exists(daemon.path() + "/samples"));
}

TEST_CASE("an ordinary user is told how to get the right to sample the system") {
  SKIP_UNLESS(nobody_can_profile(), "the user nobody cannot run our programs");
  SKIP_UNLESS(std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid")) > 0, "anybody may");
  const TestDaemon daemon("");
  for (const auto& [name, arguments] :
       {std::pair{"opcontrol", "--start"}, {"oprofiled", ""}, {"operf", "--system-wide true"}}) {
    const Outcome outcome = run(as_nobody(daemon.command(name, arguments)));
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, Contains("root"));
  }
}

TEST_CASE("a daemon whose directory is deleted exits, and leaves nothing") {
  NEEDS_ROOT();
  const TestDaemon daemon("--event=TIMER --start");
  const pid_t pid = daemon.pid();
  daemon.control("--stop");
  remove_tree(daemon.path());
  CHECK(eventually([&] { return !is_alive(pid); }));
  CHECK_FALSE(path_exists(daemon.path()));
}

TEST_CASE("a daemon whose samples are deleted starts a new profile") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const TestDaemon daemon("--event=TIMER --start");
  program.spin(0.05);
  daemon.control("--stop");
  remove_tree(daemon.path() + "/samples");
  daemon.control("--start");
  program.spin(0.1);
  CHECK(daemon.folded().of_comm(program.name) > 50);
}

}  // namespace
}  // namespace oprof::test
