// What changed, and in which of the program's own functions: on real recordings.
#include <nlohmann/json.hpp>

#include "tests/e2e/support/needs_event.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

using Catch::Contains;

int own_line_of(const std::string& text) {
  return std::stoi(
      output_of("grep -nF " + quote(text) + " " + source_path("tests/workloads/own_code.cpp")));
}

TEST_CASE("libraries and inlined templates are charged to the lines that call them") {
  NEEDS_ROOT();
  const TempDir directory;
  const Recorded session("-g " + build_workload(directory, "own_code.cpp") + " 0.4 0.2");
  const nlohmann::json lines = session.json("--lines --own-code --top=2")["rows"];
  REQUIRE(lines.size() == 2);
  CHECK(lines[0]["line"] == own_line_of("the sorting line"));
  CHECK(lines[0]["weight"].get<double>() == Approx(0.4e9).epsilon(0.25));
  CHECK(lines[1]["line"] == own_line_of("the printing line"));
  CHECK(lines[1]["weight"].get<double>() == Approx(0.2e9).epsilon(0.25));
  CHECK(session.json("--own-code --sort=total")["rows"][0]["symbol"] == "main");
  const std::string listing = output_of(session.command("opannotate", "--source --own-code"));
  CHECK_THAT(listing, !Contains("stl_algo.h"));
  const std::size_t line = listing.rfind('\n', listing.find("the sorting line"));
  CHECK(std::stoull(listing.substr(line)) ==
        Approx(lines[0]["samples"].get<double>()).epsilon(0.1));
}

TEST_CASE("repeated runs are compared by their mean, and the gate fails only the slower") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string program = build_workload(directory, "inlined.c");
  const Recorded before("-g --repeat=3 " + program + " 0.1 0.1");
  const Recorded after("-g --repeat=4 " + program + " 0.25 0.1");
  const std::string sides = " { session:" + before.path() + " } { }";
  const nlohmann::json changes = after.json("--tree --focus=outer" + sides);
  CHECK(changes["basis"] == "totals");
  CHECK(changes["runs"].size() == 4);
  CHECK(changes["totals"][0]["before"].get<double>() == Approx(0.1e9).epsilon(0.25));
  CHECK(changes["totals"][0]["after"].get<double>() == Approx(0.25e9).epsilon(0.25));
  CHECK(run(after.command("opreport", "--fail-above=20" + sides)).status == 3);
  CHECK(run(after.command("opreport", "--fail-above=20 --focus=steady" + sides)).status == 0);
}

TEST_CASE("a page compares two runs of which only the second has waits") {
  NEEDS_ROOT();
  NEEDS_EVENT("OFF_CPU");
  const TempDir directory;
  const std::string work =
      "sh -c " + quote("sleep 0.05; " + build_workload(directory, "inlined.c") + " 0.1 0");
  const Recorded before("-g " + work);
  const Recorded after("--wall " + work);
  const std::string sides = " { session:" + before.path() + " } { }";
  CHECK_THAT(output_of(after.command("opreport", "--format=html" + sides)), Contains("</html>"));
}

TEST_CASE("a report names a crash whatever it selects, and the gate refuses it") {
  NEEDS_ROOT();
  const TempDir directory;
  const std::string work = build_workload(directory, "inlined.c") + " 0.1 0";
  const Recorded good(work);
  const std::string session = " --session-dir=" + directory / "crashed";
  CHECK(run("operf" + session + " sh -c " + quote("ulimit -c 0; " + work + "; kill -SEGV $$"))
            .status != 0);
  CHECK_THAT(output_of("opreport -l comm:inlined" + session),
             Contains("the command was killed by signal 11"));
  CHECK_THAT(output_of("opreport --processes" + session), Contains("[was killed by signal 11"));
  const auto gate = run("opreport --fail-above=10 { session:" + good.path() + " } { }" + session);
  CHECK(gate.status == 1);
  CHECK_THAT(gate.err, Contains("cannot judge the new profile"));
}

TEST_CASE("an inlined function can be focused on without being shown") {
  NEEDS_ROOT();
  const TempDir directory;
  const Recorded session("-g " + build_workload(directory, "inlined.c") + " 0.2 0.1");
  const Folded focused = session.folded("--focus=middle");
  CHECK(focused.total() > 100);
  CHECK(focused.total() == session.folded("--inline").through("middle"));
  CHECK(focused.through("middle") == 0);
  CHECK(session.folded("--ignore=middle").total() == session.folded().total() - focused.total());
}

}  // namespace
}  // namespace oprof::test
