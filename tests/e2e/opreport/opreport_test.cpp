#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <regex>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"

namespace oprof::test {
namespace {

using Catch::Contains;

nlohmann::json row_named(const nlohmann::json& report, const std::string& symbol) {
  for (const nlohmann::json& row : report["rows"]) {
    if (row["symbol"] == symbol) return row;
  }
  throw std::runtime_error("no row of " + symbol + " in " + report.dump());
}

int source_line_of(const std::string& text) {
  return std::stoi(
      output_of("grep -nF " + quote(text) + " " + source_path("tests/workloads/inlined.c")));
}

TEST_CASE("lines and inlined frames are those of the source, and of addr2line") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("addr2line");
  const TempDir directory;
  const std::string program = build_workload(directory, "inlined.c");
  const Recorded session("-g " + program + " 0.5 0.1");

  const nlohmann::json hottest = session.json("--lines")["rows"][0];
  CHECK(hottest["line"] == source_line_of("the hot line"));
  CHECK(hottest["symbol"] == "inner");
  CHECK(row_named(session.json("-lg"), "outer")["line"] == source_line_of("void outer("));

  const nlohmann::json instructions = session.json("-dg -x")["rows"];
  REQUIRE(instructions.size() >= 2);
  for (const nlohmann::json& row : instructions) {
    if (row["symbol"] != "outer" && row["symbol"] != "steady") continue;
    const std::string answer =
        output_of("addr2line -e " + program + " " + row["address"].get<std::string>());
    CHECK(split_words(answer)[0] == row["file"].get<std::string>() + ":" + row["line"].dump());
  }

  const Folded plain = session.folded();
  const Folded inlined = session.folded("--inline");
  CHECK(plain.through("inner") == 0);
  CHECK(inlined.total() == plain.total());
  CHECK(inlined.through("outer") == plain.through("outer"));
  CHECK(inlined.self("inner") > plain.self("outer") * 9 / 10);
  CHECK_THAT(session.report("--format=folded --inline"), Contains(";main;outer;middle;inner "));
  CHECK(session.folded("--inline --focus=middle").total() == inlined.through("middle"));
  CHECK(output_of(session.command("opstack", "")) == session.report("--callgraph"));
}

TEST_CASE("pprof is given the first line of each function, inlined or not") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("go");
  const TempDir directory;
  const Recorded session("-g " + build_workload(directory, "inlined.c") + " 0.3 0");
  const std::string raw = session.report("--inline -o " + directory / "p.pb.gz" +
                                         " && go tool pprof -raw " + directory / "p.pb.gz");
  for (const std::string name : {"inner", "middle", "outer"}) {
    const std::string line = std::to_string(source_line_of(fmt::format("void {}(", name)));
    CHECK(std::regex_search(raw, std::regex(fmt::format(R"( {} \S+ s={}\b)", name, line))));
  }
}

TEST_CASE("a function that is inlined into itself calls from the line of its call") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("go");
  const TempDir directory;
  directory.write("down.c", R"(volatile unsigned long sink;
    static inline void down(int n) {
      if (n == 0) { for (int i = 0; i < 1000; i++) sink++; return; }
      down(n - 1);
      sink++;
    }
    int main(int argc, char** argv) { while (sink < 2e8) down(argc * 13); })");
  output_of("gcc -O2 -g down.c -o down", directory.path());
  const Recorded session("-g ./down", directory.path());
  const std::string file = directory / "p.pb.gz";
  const std::string traces =
      session.report("--inline -o " + file + " && go tool pprof -lines -traces " + file);
  CHECK(std::regex_search(traces, std::regex(R"(down.c:3\s+down \S+down.c:4)")));
  CHECK(!std::regex_search(traces, std::regex(R"(down.c:3\s+down \S+down.c:3)")));
}

TEST_CASE("pprof is given the first line of a Go function") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("go");
  const TempDir directory;
  directory.write("m.go",
                  "package main\nvar sink int\n//go:noinline\nfunc churn() {\n"
                  "for i := 0; i < 2e8; i++ { sink += i }\n}\nfunc main() { churn() }\n");
  output_of("go build -o app m.go", directory.path());
  const Recorded session("-g ./app", directory.path());
  const std::string raw = session.report("-o " + directory / "default.pgo" +
                                         " && go tool pprof -raw " + directory / "default.pgo");
  CHECK(std::regex_search(raw, std::regex(R"( main\.churn \S+ s=4\b)")));
}

TEST_CASE("a page names the sources that it took, and is as private as they are") {
  NEEDS_ROOT();
  const TempDir directory;
  output_of("cp " + source_path("tests/workloads/inlined.c") + " own.c && cc -O2 -g own.c -o own",
            directory.path());
  const Recorded session("./own 0.3 0", directory.path());
  output_of(fmt::format("chmod -R a+rX {} . && chmod 600 own.c", parent_directory(session.path())),
            directory.path());
  const auto page = [&](const std::string& arguments) {
    return run("umask 022 && " + session.command("opreport", arguments), directory.path()).err;
  };
  CHECK_THAT(page("-o with.html"), Contains("Source file: " + directory / "own.c"));
  CHECK_THAT(page("-o without.html --no-source"), !Contains("Source file"));
  CHECK(output_of("stat -c %a with.html without.html", directory.path()) == "600\n644\n");
}

TEST_CASE("with cycles, the timeline adds up to the CPU time that the program used") {
  NEEDS_ROOT();
  const TempDir directory;
  const TestSession session;
  const std::string printed = output_of(
      "LD_PRELOAD=" + build_workload(directory, "faults-for-cycles.c", "-O2 -shared -fPIC") + " " +
      session.command("operf", "-e cycles " + build_workload(directory, "dozes.c") + " 0.3"));
  const double used = std::stod(printed.substr(printed.find(' ')));
  const nlohmann::json timeline = session.json("--timeline");
  double shown = 0;
  for (const nlohmann::json& row : timeline["rows"]) {
    shown += row["load"].get<double>() * row["recorded_ns"].get<double>() / 1e9;
  }
  // The timer also sees the cost of waking, and a busy host's delays. Samples / Hz gives 6 times.
  CHECK(shown > used / 2);
  CHECK(shown < used * 2.5);
}

TEST_CASE("time in a system call is credited to that call") {
  NEEDS_ROOT();
  SKIP_UNLESS(run("grep -q '^0*[1-9a-f].* T vfs_read$' /proc/kallsyms").status == 0,
              "the kernel's frames have no names here");
  const TempDir directory;
  const Recorded session("-g " + build_workload(directory, "inlined.c") + " 0.1 0 0.4");
  const Folded contexts = session.folded("--group-by=context");
  CHECK(contexts.through("vfs_read_[k]") > 0);
  CHECK(contexts.of_comm("syscall read") > contexts.through("reader") * 7 / 10);
  CHECK(contexts.of_comm("syscall read") <= contexts.total() - contexts.self("outer"));
  CHECK(contexts.of_comm("user") >= contexts.self("outer"));
}

TEST_CASE("a comparison follows functions across a rebuild") {
  NEEDS_ROOT();
  const TempDir directory;
  const Recorded before(build_workload(directory, "inlined.c", "-O1 -g") + " 0.6 0.2");
  const Recorded after(build_workload(directory, "inlined.c", "-O2 -g -falign-functions=256") +
                       " 0.2 0.6");
  const nlohmann::json changes = after.json("-l { session:" + before.path() + " } { }");
  CHECK(row_named(changes, "outer")["diff_percent"] < -40);
  CHECK(row_named(changes, "steady")["diff_percent"] > 100);
  CHECK(row_named(changes, "steady")["within_noise"] == false);
  CHECK(row_named(after.json("-l { session:current } { }"), "steady")["within_noise"] == true);
}

TEST_CASE("what opreport says beside its report") {
  NEEDS_ROOT();
  const TempDir directory;
  const Recorded session("-e TIMER:99Hz " + build_workload(directory, "inlined.c", "-O2") +
                         " 0.3 0");
  const auto attempt = [&](const std::string& arguments) {
    return run(session.command("opreport", arguments), directory.path());
  };
  CHECK_THAT(attempt("-l").err, Contains("too few to trust"));
  CHECK_THAT(attempt("-c").err, Contains("no stacks") && Contains("operf -g"));
  CHECK_THAT(attempt("-lg").err, Contains("no debug information"));
  CHECK_THAT(attempt("--inline").err, Contains("no debug information"));
  CHECK(attempt("-Xd").err.empty());
  CHECK(session.json("--list-sessions")["rows"][0]["samples"] == session.folded().total());

  const std::string kept = directory.write("report.txt", "an earlier report");
  const Outcome failed = attempt("-l -i outre -o report.txt");
  CHECK(failed.status == 1);
  CHECK_THAT(failed.err, Contains("outer"));
  CHECK(read_file(kept) == "an earlier report");
  CHECK(attempt("-l -o report.txt").status == 0);
  CHECK(read_file(kept) == session.report("-l"));
  CHECK(attempt("-l >/dev/full").status == 1);
}

}  // namespace
}  // namespace oprof::test
