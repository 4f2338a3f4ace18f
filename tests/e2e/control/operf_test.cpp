#include <fmt/format.h>

#include <csignal>

#include "libop/base/text.h"
#include "tests/e2e/control/private_machine.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

using Catch::Contains;

int sampled_percent(const Outcome& operf) {
  const std::string last_line(split(trim(operf.err), '\n').back());
  REQUIRE_THAT(last_line, Catch::StartsWith("Sampled ") && Contains("of the command's CPU time"));
  return std::stoi(last_line.substr(last_line.find(' ')));
}

void await_start(const Background& operf) {
  REQUIRE(
      eventually([&] { return operf.err().find("operf: Profiler started") != std::string::npos; }));
}

TEST_CASE("operf leaves the command its input, output, signals and exit status") {
  NEEDS_ROOT();
  const TempDir here;
  const Outcome piped =
      run("echo in | operf sh -c 'cat; echo \"$@\"; exit 7' sh --help -g", here.path());
  CHECK(piped.status == 7);
  CHECK(piped.out == "in\n--help -g\n");
  CHECK_THAT(piped.err, Contains("profiled app exited with the following status: 7\n") &&
                            Contains("\n\nProfiling done.\n"));
  CHECK(run("operf sh -c 'kill -TERM $$'", here.path()).status == 128 + SIGTERM);
  const std::string inherited =
      "sh -c 'grep -E \"^Sig(Blk|Ign)|^NoNewPrivs\" /proc/self/status; ulimit -a; umask; ls "
      "/proc/self/fd'";
  CHECK(output_of("operf " + inherited, here.path()) == output_of(inherited));
}

TEST_CASE("each operf run keeps the one before it, and a run that cannot start costs neither") {
  NEEDS_ROOT();
  const TempDir here;
  const Spinner programs[] = {Spinner(here), Spinner(here), Spinner(here)};
  const auto holds = [&](const std::string& session) {
    const Folded profile(output_of("opreport --format=folded session:" + session, here.path()));
    std::string which;
    for (const Spinner& program : programs) which += profile.of_comm(program.name) > 0 ? 'x' : '-';
    return which;
  };
  for (const Spinner& program : programs) output_of("operf " + program.path + " 0.05", here.path());
  CHECK(holds("previous") == "-x-");
  CHECK(holds("current") == "--x");

  const std::string script = here.write("script", "#!/no/such/interpreter\n");
  CHECK(run("operf ./no-such-program", here.path()).status == 127);
  CHECK(run("operf ./script", here.path()).status == 126);
  CHECK_THAT(run("chmod +x script; operf ./script", here.path()).err, Contains("interpreter"));
  for (const char* bad :
       {"-e NO_SUCH_EVENT true", "", "-s -p 1", "-p 4194305", "--duration=0 true"}) {
    CHECK(run(std::string("operf ") + bad, here.path()).status == 1);
  }
  output_of("operf --append " + programs[0].path + " 0.05", here.path());
  CHECK(holds("previous") == "-x-");
  CHECK(holds("current") == "x-x");
}

TEST_CASE("an ordinary user profiles a command, and is told what was missed") {
  SKIP_UNLESS(nobody_can_profile(), "the user nobody may not sample");
  SKIP_UNLESS(std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid")) == 2,
              "anybody sees all");
  const TempDir here;
  const Spinner program(here);
  output_of("chown 65534 .", here.path());
  const Outcome steady = run(as_nobody("operf -g -e TIMER " + program.path + " 0.4"), here.path());
  CHECK(sampled_percent(steady) >= 75);
  const Folded profile(output_of(as_nobody("opreport --format=folded"), here.path()));
  CHECK(profile.through("main") > 250);

  const Outcome brief =
      run(as_nobody("operf -e TIMER:250Hz sh -c 'for i in $(seq 400); do /bin/true; done'"),
          here.path());
  CHECK(sampled_percent(brief) < 75);
  CHECK_THAT(brief.err, Contains("Not sampled: ") && Contains("root"));
}

TEST_CASE("operf --pid lasts until SIGINT or the end of the process") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const Spinner bystander(files);
  const TestSession session;
  output_of("mkfifo go", files.path());
  Background waiting("read <go; " + program.path + " 0.1; true", files.path());
  const std::string attach =
      "exec " + session.command("operf", fmt::format("-p {}", waiting.pid()));

  Background interrupted("trap '' INT; " + attach);  // As a script's background job inherits it.
  await_start(interrupted);
  CHECK(interrupted.out() ==
        fmt::format("operf: Press Ctl-c or 'kill -SIGINT {}' to stop profiling\n",
                    interrupted.pid()));
  CHECK_THAT(run(session.command("operf", "true")).err, Contains("in use by operf"));
  ::kill(interrupted.pid(), SIGINT);
  CHECK(interrupted.wait().status == 0);

  Background patient(attach);
  await_start(patient);
  bystander.spin(0.05);
  output_of("echo >go", files.path());
  CHECK(patient.wait().status == 0);
  CHECK(session.folded().of_comm(program.name) > 50);
  CHECK(session.folded().of_comm(bystander.name) == 0);
}

TEST_CASE("operf --system-wide lasts as long as its command, into a private profile") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const Recorded session("--system-wide -e TIMER " + program.path + " 0.1");
  CHECK(session.folded().of_comm(program.name) > 50);
  CHECK(output_of("find samples/current images -maxdepth 0 -perm /o=rwx", session.path()).empty());
}

TEST_CASE("operf --duration and signals end the command with its children, and keep the profile") {
  NEEDS_ROOT();
  const TempDir files;
  const Spinner program(files);
  const TestSession session;
  const std::string command =
      "sh -c '" + program.path + " 0.1 >/dev/null; sleep 200 & echo $!; wait'";
  Background signalled("exec " + session.command("operf", command));
  REQUIRE(eventually([&] { return !signalled.out().empty(); }));
  ::kill(signalled.pid(), SIGTERM);
  const Outcome outcome = signalled.wait();
  CHECK(outcome.status == 128 + SIGTERM);
  CHECK(eventually([&] { return !is_alive(std::stoi(outcome.out)); }));
  CHECK(session.folded().of_comm(program.name) > 50);

  const Recorded bounded("--duration=100ms sleep 200");
  CHECK_THAT(bounded.operf.err, Contains("still running, and has been ended"));
}

TEST_CASE("on a counter too, an ordinary user is told of the time that was not sampled") {
  SKIP_UNLESS(nobody_can_profile(), "the user nobody may not sample");
  SKIP_UNLESS(std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid")) == 2,
              "anybody sees all");
  const TempDir here;
  const std::string counter = build_workload(here, "faults-for-cycles.c", "-O2 -shared -fPIC");
  output_of("chown 65534 .", here.path());
  const Outcome operf = run(
      as_nobody(
          "env LD_PRELOAD=" + counter +
          " operf --strict-events -e cycles:997Hz dd if=/dev/urandom of=/dev/null bs=1M count=100"),
      here.path());
  CHECK_THAT(operf.err, Contains("s in the kernel, which only root may see"));
}

TEST_CASE("operf does not report success after a signal that its command ignored") {
  NEEDS_ROOT();
  const auto [signal, script] = GENERATE(table<int, std::string>(
      {{SIGTERM, "trap '' TERM; echo; read _ <go"}, {SIGHUP, "trap '' HUP; echo; sleep 200"}}));
  const TestSession session;
  const TempDir here;
  output_of("mkfifo go", here.path());
  Background operf(
      "exec env --default-signal " + session.command("operf", "sh -c " + quote(script)),
      here.path());
  REQUIRE(eventually([&] { return !operf.out().empty(); }));
  ::kill(operf.pid(), signal);
  const Background release(fmt::format("while grep -q '^ShdPnd.*[1-9a-f]' /proc/{}/status; do "
                                       "sleep 0.1; done; sleep 0.5; echo >go",
                                       operf.pid()),
                           here.path());
  CHECK(operf.wait().status == 128 + signal);
}

}  // namespace
}  // namespace oprof::test
