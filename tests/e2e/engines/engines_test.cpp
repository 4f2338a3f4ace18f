#include <csignal>
#include <map>
#include <nlohmann/json.hpp>

#include "tests/e2e/engines/exact_program.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

using Catch::Contains;

TEST_CASE("a matrix's simulated misses stand under their callers") {
  NEEDS_PROGRAM("valgrind");
  const ExactProgram exact;
  exact.out("operf --simulate ./exact rows columns");
  const Folded misses = exact.folded("event:SIM_L1D_MISSES");
  CHECK(misses.through("by_columns") == Approx(4'194'304).epsilon(0.01));
  CHECK(misses.through("by_rows") == Approx(262'144).epsilon(0.01));
  CHECK(misses.self("walk") == Approx(4'194'304 + 262'144).epsilon(0.01));
  CHECK(exact.json("-l")["columns"].size() == 5);

  // The binary was kept, and its instructions have the counts.
  exact.out("rm exact");
  CHECK_THAT(exact.out("opannotate --assembly -i walk event:SIM_INSTRUCTIONS"),
             Contains("8388608"));
  for (const char* report :
       {"opreport", "opreport --tree", "opreport -l --format=json", "opreport -l --format=csv",
        "opreport -ln", "opreport --format=folded", "opreport --format=callgrind", "opreport -lX",
        "opreport --format=html", "opannotate --source -i walk"}) {
    INFO(report);
    CHECK(exact.number(std::string(report) + " 2>&1 | grep -ac 'are simulated'") > 0);
  }
}

TEST_CASE("simulated totals are callgrind's own, and make a gate without noise") {
  NEEDS_PROGRAM("valgrind");
  const ExactProgram exact;
  exact.out("operf --simulate ./exact columns-small");
  const std::uint64_t first = exact.total("SIM_INSTRUCTIONS");
  CHECK(first == exact.number("awk '/Collected :/ { print $4 }' oprofile_data/samples/operf.log"));
  exact.out("operf --simulate ./exact columns-small");
  CHECK(exact.total("SIM_INSTRUCTIONS") == Approx(first).epsilon(0.001));
  const std::string gate = "opreport --fail-above=1 { session:previous } { }";
  CHECK(exact.run(gate).status == 0);

  exact.out("operf --simulate ./exact columns-small spin spin");
  CHECK(exact.run(gate).status == 3);

  // One way of 4 MiB holds all 256 rows, so a line misses once, and not for each of its 16 ints.
  const std::uint64_t in_32k = exact.folded("event:SIM_L1D_MISSES").self("walk");
  exact.out("operf --simulate=l1d:4M:1,LL:12M ./exact columns-small");
  CHECK(in_32k == Approx(256 * 256).epsilon(0.01));
  CHECK(exact.folded("event:SIM_L1D_MISSES").self("walk") == Approx(256 * 16).epsilon(0.01));
  const Outcome unlike = exact.run(gate);
  CHECK(unlike.status == 1);
  CHECK_THAT(unlike.err, Contains("other caches"));
}

TEST_CASE("simulation counts threads, children, exec and a crash, each once") {
  NEEDS_PROGRAM("valgrind");
  const ExactProgram exact;
  const Outcome operf =
      exact.run("ulimit -c 0; operf --simulate ./exact spin fork race exec spin fork orphan crash");
  CHECK(operf.status == 128 + SIGSEGV);
  const Folded stacks = exact.folded("event:SIM_INSTRUCTIONS -i spin");
  const std::uint64_t once = stacks.through("in_orphan");
  CHECK(once > 3000);
  CHECK(stacks.through("in_main") == 2 * once);
  CHECK(stacks.through("in_child") == 2 * once);
  CHECK(stacks.through("in_thread") == 2 * once);
  CHECK(stacks.through("main") == 5 * once);
  CHECK(exact.json("")["runs"][0]["signal"] == SIGSEGV);
}

TEST_CASE("an engine that cannot run says why, and costs no profile") {
  NEEDS_PROGRAM("valgrind");
  const ExactProgram exact;
  exact.out("echo 'a;b 7' | opimport --session-dir=oprofile_data -");
  const std::string without_tools = "PATH=/none " + build_path("bin/operf");
  for (const auto& [command, cause] : std::map<std::string, std::string>{
           {without_tools + " --simulate ./exact", "install the package valgrind"},
           {without_tools + " --check=threads ./exact", "install the package valgrind"},
           {without_tools + " --coverage ./exact", "install the package gcc"},
           {"operf --coverage ./exact", "with gcc --coverage"},
           {"operf --simulate ./missing", "cannot run ./missing"},
           {"operf --simulate=L2:1M ./exact", "name L1D, L1I or LL"},
           {"operf --simulate=LL:1000 ./exact", "cannot be in lines of 64"},
           {"operf --simulate=L1D:32K:3 ./exact", "cannot model"},
           {"operf --check=style ./exact", "memory, threads"},
           {"operf --simulate --coverage ./exact", "one at a time"},
           {"operf --simulate -e TIMER ./exact", "takes the place of sampling"},
           {"operf --simulate --pid=1", "start the command itself"}}) {
    INFO(command);
    const Outcome outcome = exact.run(command);
    CHECK(outcome.status != 0);
    CHECK_THAT(outcome.err, Contains(cause));
  }
  CHECK(exact.total("SAMPLES") == 7);
}

TEST_CASE("line counts are gcov's, of this run alone") {
  const ExactProgram exact("-O0 --coverage");
  exact.out("./exact spin rows-small race && cp exact.gcda before.gcda");
  const std::string by_gcov =
      exact.out(R"(gcov -t exact.gcda | awk -F: '$1 !~ /-/ { print $2 + 0, $1 + 0 }' | sort -n)");
  exact.out("operf --coverage ./exact spin rows-small race && cmp exact.gcda before.gcda");
  const nlohmann::json lines = exact.json("--lines -t 0");
  std::map<std::uint64_t, std::uint64_t> ours;
  for (const nlohmann::json& row : lines["rows"]) ours[row["line"]] = row["weight"];
  std::string listed;
  std::uint64_t covered = 0;
  for (const auto& [line, count] : ours) {
    listed += std::to_string(line).append(" ").append(std::to_string(count)).append("\n");
    covered += count != 0 ? 1 : 0;
  }
  CHECK(listed == by_gcov);
  CHECK(ours.at(exact.line_marked("SPIN")) == 3000);
  CHECK(ours.at(exact.line_marked("NEVER")) == 0);
  CHECK(exact.json("--lines -t 0 -i never_called")["rows"].size() == 3);

  const nlohmann::json shares = exact.json("--coverage");
  CHECK(row_with(shares, "kind", "file")["lines"] == ours.size());
  CHECK(row_with(shares, "kind", "file")["covered"] == covered);
  CHECK(row_with(shares, "symbol", "spin")["percent"] == 100);
  CHECK(row_with(shares, "symbol", "never_called")["percent"] == 0);
  CHECK_THAT(exact.out("opannotate --source | grep NEVER"), Contains("#####"));
  CHECK_THAT(exact.out("opannotate --source | grep SPIN"), Contains("3000"));
}

TEST_CASE("coverage survives a crash, and children that skip their destructors") {
  const ExactProgram exact("-O0 --coverage");
  const Outcome operf = exact.run("ulimit -c 0; operf --coverage ./exact spin fork orphan crash");
  CHECK(operf.status == 128 + SIGSEGV);
  CHECK(row_with(exact.json("--lines"), "line", exact.line_marked("SPIN"))["weight"] == 3000);
  CHECK_FALSE(path_exists(exact.directory / "exact.gcda"));
}

TEST_CASE("memcheck's errors and leaks have their counts, bytes and stacks") {
  NEEDS_PROGRAM("valgrind");
  const ExactProgram exact;
  CHECK(exact.run("operf --check=memory ./exact overrun leak").status == 3);
  const nlohmann::json errors = exact.json("--errors");
  CHECK(errors["rows"].size() == 3);
  const nlohmann::json write = row_with(errors, "kind", "InvalidWrite");
  CHECK(write["symbol"] == "overrun");
  CHECK(write["line"] == exact.line_marked("OVERRUN"));
  CHECK(write["count"] == 5);
  CHECK(write["stack"] == "main;overrun");
  CHECK(write["other_stacks"] == "main;overrun;make_block");
  CHECK(row_with(errors, "symbol", "leak")["kind"] == "Leak_DefinitelyLost");
  CHECK(row_with(errors, "symbol", "leak")["count"] == 3);
  CHECK(row_with(errors, "symbol", "leak")["bytes"] == 300);
  CHECK(row_with(errors, "symbol", "leak_text")["bytes"] == 8);
  CHECK_THAT(exact.out("opreport --format=folded event:LEAKED_BYTES"), Contains("main;leak 300"));
  CHECK_THAT(exact.out("opreport --errors"), Contains("300 bytes in 3 blocks"));
  CHECK_THAT(exact.out("opannotate --source event:ERRORS | grep OVERRUN"), Contains(" 5 "));

  CHECK(exact.run("operf --check=memory ./exact spin").status == 0);
  CHECK(exact.json("--errors")["rows"].empty());
  CHECK_THAT(exact.out("opreport --errors"), Contains("No errors"));
}

TEST_CASE("errors from before an exec and a crash are kept") {
  NEEDS_PROGRAM("valgrind");
  const ExactProgram exact;
  const Outcome operf =
      exact.run("ulimit -c 0; operf --check=memory ./exact overrun exec leak crash");
  CHECK(operf.status == 128 + SIGSEGV);
  const nlohmann::json errors = exact.json("--errors");
  CHECK(row_with(errors, "kind", "InvalidWrite")["symbol"] == "overrun");
  CHECK(row_with(errors, "symbol", "leak")["bytes"] == 300);
}

TEST_CASE("helgrind and drd find a race") {
  NEEDS_PROGRAM("valgrind");
  const ExactProgram exact;
  for (const auto& [checker, kind] :
       {std::pair("threads", "Race"), std::pair("drd", "ConflictingAccess")}) {
    CHECK(exact.run(std::string("operf --check=") + checker + " ./exact race").status == 3);
    const nlohmann::json race = row_with(exact.json("--errors"), "symbol", "spin");
    CHECK(race["kind"] == kind);
    CHECK(race["line"] == exact.line_marked("SPIN"));
  }
}

}  // namespace
}  // namespace oprof::test
