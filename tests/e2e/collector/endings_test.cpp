#include <sys/wait.h>

#include <array>
#include <csignal>

#include "daemon/tasks/exit_probe.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "tests/e2e/collector/stored.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

constexpr const char* kSomeWork = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done; ";

std::vector<int> statuses_of(const Stored& stored, bool of_commands) {
  std::vector<int> statuses;
  for (const Process& process : stored.processes) {
    if (process.is_command == of_commands) statuses.push_back(process.wait_status);
  }
  return statuses;
}

TEST_CASE("a profile keeps how the command ended, and with privilege how each process did") {
  NEEDS_ROOT();
  SKIP_UNLESS(nobody_can_profile(), "users may not profile here");
  const TempDir work;
  output_of("mkdir -m 777 open", work.path());
  const std::string script =
      std::string(kSomeWork) + "sh -c 'exit 3'; sh -c 'kill -TERM $$'; sh -c :; kill -USR1 $$";
  const std::string operf =
      "operf -e TIMER -d " + work.path() + "/open/session sh -c " + quote(script);
  const std::string hide_btf = "[ ! -d /sys/kernel/btf ] || mount -t tmpfs none /sys/kernel/btf; ";
  const std::string without_btf = "unshare -m sh -ec " + quote(hide_btf + operf);
  const int way = GENERATE(0, 1, 2);
  CHECK(run(std::array{operf, without_btf, as_nobody(operf)}.at(way)).status == 128 + SIGUSR1);

  const Stored stored(work / "open/session");
  CHECK(statuses_of(stored, true) == std::vector{SIGUSR1});
  const std::vector<int> children = statuses_of(stored, false);
  // A container has neither BPF nor taskstats.
  const bool may_be_unknown = way != 0 || !open_exit_probe(1);
  if (may_be_unknown && children == std::vector{-1, -1, -1}) return;
  CHECK(children == std::vector{W_EXITCODE(3, 0), SIGTERM, 0});
}

TEST_CASE("operf --repeat records each run, also after one that fails") {
  NEEDS_ROOT();
  const TempDir work;
  // Each run notes its pid and its limit on open files, and the second fails.
  const std::string script = std::string(kSomeWork) +
                             "echo $$ >>pids; ulimit -n >>limits; "
                             "[ $(wc -l <pids) != 2 ] || exit 5";
  const auto result = run(
      "ulimit -Sn 777; operf -e TIMER --repeat=3 -d session sh -c " + quote(script), work.path());
  CHECK(result.status == 5);
  CHECK_THAT(result.err, Catch::Contains("Run 3 of 3 took"));
  CHECK(read_file(work / "limits") == "777\n777\n777\n");

  const Stored stored(work / "session");
  CHECK(statuses_of(stored, true) == std::vector{0, W_EXITCODE(5, 0), 0});
  const std::string pids = read_file(work / "pids");
  for (const std::string_view pid : split_words(pids)) {
    CHECK(stored.sum(&Count::samples, [&](const Count& count) {
      return std::to_string(stored.tasks[count.task].pid) == pid;
    }) > 0);
  }
  const auto samples = static_cast<std::uint64_t>(stored.sum(&Count::samples));
  CHECK_THAT(result.err, Catch::Contains(" in " + std::to_string(samples) + " samples"));
}

TEST_CASE("a signal to operf --repeat keeps the runs so far, and starts no more") {
  NEEDS_ROOT();
  const TempDir work;
  const std::string script = std::string(kSomeWork) +
                             "echo run >>runs; [ $(wc -l <runs) != 2 ] || { kill $PPID; sleep 9; }";
  const auto result =
      run("operf -e TIMER --repeat=5 -d session sh -c " + quote(script), work.path());
  CHECK(result.status == 128 + SIGTERM);
  CHECK_THAT(result.err, Catch::Contains("stopped after 2 of 5 runs"));
  CHECK(read_file(work / "runs") == "run\nrun\n");
  CHECK(statuses_of(Stored(work / "session"), true) == std::vector{0, SIGTERM});
}

TEST_CASE("operf --repeat refuses what it cannot repeat") {
  const TempDir work;
  for (const char* words : {"--repeat=0 true", "--repeat=many true", "--repeat=2 --pid=1 true"}) {
    const auto result = run(std::string("operf ") + words, work.path());
    CHECK(result.status == 1);
    CHECK_THAT(result.err, Catch::Contains("--repeat"));
  }
}

}  // namespace
}  // namespace oprof::test
