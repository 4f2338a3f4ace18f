#include "tests/e2e/stacks/expect.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

TEST_CASE("a program with 60000 mappings keeps its samples", "[serial]") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string program = build_workload(directory, "mappings.c");
  const std::string memory = GENERATE("anon", "/bin/sh");
  const Recorded session("-g " + program + " " + memory + " 60000 3");
  const double expected = 997 * std::stod(session.operf.out);
  CHECK(static_cast<double>(session.folded().total()) > 0.9 * expected);
}

TEST_CASE("a profiled command keeps its own limit on open files") {
  NEEDS_ROOT();
  const TestSession session;
  CHECK(output_of("ulimit -Sn 20; " + session.command("operf", "sh -c 'ulimit -Sn'")) == "20\n");
}

}  // namespace
}  // namespace oprof::test
