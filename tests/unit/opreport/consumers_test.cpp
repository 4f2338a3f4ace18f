// The tools that users feed our output to must read it, and agree on the numbers.
#include "libop/base/text.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/unit/opreport/examples.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// `command` reads the file "report". Runs of blanks in its output become one space.
std::string consume(const std::string& command, const std::string& arguments,
                    const Profile& profile) {
  const TempDir directory;
  directory.write("report", opreport(arguments, profile));
  const Outcome outcome =
      run("set -o pipefail; " + command + " | tr -s ' \t' ' '", directory.path());
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK_THAT(to_lower(outcome.err), !Contains("warning"));
  return outcome.out;
}

TEST_CASE("xmllint reads the XML, and its counts add up") {
  NEEDS_PROGRAM("xmllint");
  const auto evaluate = [](const std::string& path, const std::string& arguments,
                           const Profile& profile) {
    return std::string(
        trim(consume("xmllint --xpath " + quote(path) + " report", arguments, profile)));
  };
  Profile profile = machine_example();
  CHECK(evaluate("sum(//binary/count | //binary/module/count)", "-X", profile) == "1000");
  CHECK(evaluate("sum(//symbol/count)", "-X", profile) == "1000");
  CHECK(evaluate("sum(//detaildata/count)", "-Xdg", profile) == "1000");
  CHECK(evaluate("count(//symboldata[not(@id = //symboldetails/@id)])", "-Xd", profile) == "0");
  CHECK(evaluate("sum(//symbol[@self]/count)", "-Xc", profile) == "1000");
  CHECK(evaluate("count(//symbol[not(@idref = //symboldata/@id)])", "-Xc", profile) == "0");
  profile.separation = {true, true, true, true};
  CHECK(evaluate("sum(//thread/count[@class = //class[@cpu = 1]/@name])", "-X", profile) == "350");
  CHECK(evaluate("sum(//process[@pid = 100]/count)", "-X -t 50", profile) == "800");
  CHECK(evaluate("string(//symboldata[1]/@name)", "-X", hostile_example()) ==
        printable(kHostileName));
}

TEST_CASE("gprof2dot reads the call graph") {
  NEEDS_PROGRAM("gprof2dot");
  const std::string dot =
      consume("gprof2dot -f oprofile -n0 -e0 report", "-cgf", machine_example());
  CHECK_THAT(dot, Contains("demo::heavy(long)\\n50.00%\\n(50.00%)") &&
                      Contains("ksys_read\\n6.00%\\n(6.00%)") &&
                      Contains("worker\\n24.00%\\n(0.00%)"));
}

TEST_CASE("callgrind_annotate reads the callgrind export") {
  NEEDS_PROGRAM("callgrind_annotate");
  const std::string command = "callgrind_annotate --auto=no --threshold=100 --show-percs=no ";
  CHECK_THAT(consume(command + "report", "--format=callgrind", machine_example()),
             Contains("1,000 PROGRAM TOTALS") && Contains("500 ???:demo::heavy(long)") &&
                 Contains("250 ???:mix"));
  CHECK_THAT(consume(command + "--inclusive=yes report", "--format=callgrind", machine_example()),
             Contains("100 ???:walk") && Contains("290 ???:mix"));
  CHECK_THAT(consume(command + "report", "--format=callgrind", waiting_example()),
             Contains("OFF_CPU_ns") && Contains("500 10,000,000,000 PROGRAM TOTALS"));
  CHECK_THAT(consume(command + "report", "--format=callgrind", hostile_example()),
             Contains("121 1,000 PROGRAM TOTALS"));
  // Without the summary line, it adds up the functions itself.
  CHECK_THAT(consume("sed -i /^summary/d report; " + command + "report", "--format=callgrind",
                     uneven_example()),
             Contains("300 PROGRAM TOTALS"));
}

TEST_CASE("go tool pprof reads the pprof export") {
  NEEDS_PROGRAM("go");
  SKIP_UNLESS(run("test -x \"$(go env GOTOOLDIR)/pprof\"").status == 0,
              "this Go comes without a built pprof");
  const std::string command = "go tool pprof -top -nodefraction=0 ";
  CHECK_THAT(consume(command + "-sample_index=samples report", "--format=pprof", machine_example()),
             Contains("100% of 1000 total") &&
                 Contains("500 50.00% 50.00% 500 50.00% demo::heavy") &&
                 Contains("250 25.00% 75.00% 290 29.00% mix") && Contains("100 10.00% walk") &&
                 Contains("40 4.00% [truncated]"));
  CHECK_THAT(
      consume(command + "-unit=ms -tagfocus=comm=zip report", "--format=pprof", machine_example()),
      Contains("200ms, 20.00% of 1000ms total"));
  CHECK_THAT(consume(command + "-unit=s -sample_index=OFF_CPU report", "--format=pprof",
                     waiting_example()),
             Contains("100% of 10s total") && Contains("[parked threads]"));
  CHECK_THAT(consume(command + "-sample_index=0 report", "--format=pprof", hostile_example()),
             Contains("of 121 total") && !Contains("\x1b"));
}

}  // namespace
}  // namespace oprof::test
