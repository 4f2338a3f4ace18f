#include <unistd.h>

#include <nlohmann/json.hpp>

#include "tests/e2e/waits/waiting.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

TEST_CASE("a make's tree names its slowest source file, and the time that CPUs stood idle",
          "[serial]") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("make");
  const TempDir directory;
  directory.write("quick.c", "int quick;\n");
  directory.write("slow.cpp", "#include <map>\n#include <string>\nstd::map<int, std::string> m;\n");
  directory.write("Makefile", "all: quick.o slow.o\n\tsleep 0.6\n");
  const Recorded session("make -j2", directory.path());
  const nlohmann::json report = session.json("--processes");
  const std::string text = session.report("--processes");
  INFO(text);

  // The quick one may end before its command line is read, and so not be listed.
  const std::string sources = text.substr(text.find("Slowest source files"));
  CHECK(sources.find("slow.cpp") < sources.find("quick.c"));
  CHECK(sum_of(report, "pid", {{"source", "slow.cpp"}}) ==
        sum_of(report, "parent_pid", {{"name", "cc1plus"}}));
  CHECK(sum_of(report, "waiting", {{"command", "sleep 0.6"}}) >= 0.59e9);
  const std::string all = std::to_string(sysconf(_SC_NPROCESSORS_ONLN));
  CHECK(sum_of(report, "wall", {{"kind", "idle"}, {"idle_cpus", all}}) >= 0.39e9);
}

TEST_CASE("the tree's wall and CPU times are those that time gives") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string program = build_workload(directory, "waits.c");
  const Recorded session(
      "bash -c " + quote("TIMEFORMAT=$'real %R\\nuser %U\\nsys %S'; time " + program + " crowded"));
  const auto truth = truths_of(session.operf.err);
  const nlohmann::json report = session.json("--processes");
  INFO(session.operf.err << session.report("--processes"));

  CHECK(sum_of(report, "cpu", {{"name", "waits"}}) / 1e9 ==
        Approx(truth.at("user") + truth.at("sys")).epsilon(0.05));
  // The shell's clock also runs while the shell itself waits for a CPU.
  CHECK(sum_of(report, "wall", {{"name", "waits"}}) / 1e9 <= truth.at("real") + 0.002);
  CHECK(sum_of(report, "wall", {{"name", "waits"}}) / 1e9 >= 0.45);
  CHECK(sum_of(report, "wall", {{"name", "bash"}}) / 1e9 >= truth.at("real") - 0.002);
}

}  // namespace
}  // namespace oprof::test
