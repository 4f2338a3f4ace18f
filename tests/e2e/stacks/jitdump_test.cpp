// Generated code that keeps no frame pointer, with and without a jitdump to describe it.
#if defined(__x86_64__)

#include "tests/e2e/stacks/expect.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

struct FramelessRun {
  explicit FramelessRun(const std::string& arguments)
      : program(build_workload(directory, "frameless-jit.c", "-O2 -fno-omit-frame-pointer")),
        session("-g sh -c " + quote("umask 022; exec " + program + " " + arguments),
                directory.path()) {}

  TempDir directory;
  std::string program;
  Recorded session;
};

TEST_CASE("generated code without a frame pointer has its true caller or none") {
  NEEDS_ROOT();
  const auto [code, stack] = GENERATE(table<std::string, std::string>({
      {"short", "_start;*;main;enter;\\[anon];spin*"},
      {"long", "_start;*;main;enter;\\[anon];spin*"},
      {"endless", "TRUNCATED;\\[anon];spin*"},
  }));
  expect_stacks(FramelessRun(code).session.folded(), "spin", stack, 50);
}

TEST_CASE("a jitdump's code tells how to unwind it") {
  NEEDS_ROOT();
  expect_stacks(FramelessRun(GENERATE("long dump", "resumed dump")).session.folded(), "spin",
                "_start;*;main;enter;generated_\\[j];spin*", 50);
}

TEST_CASE("a jitdump's unwind rules, lines and code are used") {
  NEEDS_ROOT();
  const FramelessRun run("odd dump");
  expect_stacks(run.session.folded(), "spin", "_start;*;main;enter;generated_\\[j];spin*", 50);
  output_of("rm jit-*.dump", run.directory.path());
  CHECK_THAT(run.session.report("--lines"), Catch::Contains("script:7"));
  CHECK_THAT(output_of(run.session.command("opannotate", "--assembly -i generated")),
             Catch::Contains("sub    %rax,%rsp"));
}

TEST_CASE("node's jitdump gives the hot line") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("node");
  const TempDir directory;
  directory.write("hot.js", R"(function hot(x) {
      for (let i = 0; i < 1e6; i++) {
        x = (x * 3 + i) % (i | 1009);
      }
      return x;
    }
    for (let x = 1; process.cpuUsage().user < 300e3;) x = hot(x);)");
  // Node buffers its dump until it ends, and a sample that is counted before that gets no line.
  const Recorded session(
      "sh -c " +
          quote("kill -STOP $PPID; node --perf-prof --no-turbo-inlining hot.js; kill -CONT $PPID"),
      directory.path());
  CHECK_THAT(session.report("--lines --top=1"),
             Catch::Contains("hot.js:3 ") && Catch::Contains(".jo "));
}

}  // namespace
}  // namespace oprof::test

#endif
