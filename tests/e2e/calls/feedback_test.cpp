#include <fmt/format.h>

#include "libop/base/text.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"

namespace oprof::test {
namespace {

using Catch::Contains;

// Builds ./app with that compiler, and records it.
struct FeedbackRun {
  explicit FeedbackRun(const std::string& compiler) {
    shell(fmt::format("cp {} app.c && {} -O2 app.c -o app",
                      quote(source_path("tests/workloads/feedback.c")), compiler));
    shell(session.command("operf", "-e TIMER:5000Hz,page-faults ./app 60000000"));
  }
  std::string shell(const std::string& command) const { return output_of(command, home.path()); }
  [[nodiscard]] Outcome report(const std::string& arguments) const {
    return run(session.command("opreport", arguments), home.path());
  }

  TempDir home;
  TestSession session;
};

TEST_CASE("clang weighs branches by our profile") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("clang");
  const FeedbackRun recorded("clang -g -fdebug-info-for-profiling");
  const Outcome written = recorded.report("--format=llvm-sample ./app | tee app.prof");
  CHECK_THAT(written.out, Contains("churn:") && Contains(": mix:") && !Contains("never"));
  const std::string applied = recorded.shell(
      "clang -O2 -g -Werror -fprofile-sample-use=app.prof -Rpass-analysis=sample-profile -S "
      "-emit-llvm app.c -o - 2>&1");
  CHECK_THAT(applied, Contains("branch_weights") && Contains("function_entry_count"));
  // The loop's own line has discriminators.
  CHECK(recorded.shell("clang -O2 -g -fprofile-sample-use=app.prof -Rpass-analysis=sample-profile "
                       "-c app.c 2>&1 | grep -cE 'Applied [1-9].*offset: 1[.][1-9]'") != "0\n");
}

TEST_CASE("gcc tells hot code from cold by our profile") {
  NEEDS_ROOT();
  const FeedbackRun recorded("gcc -g");
  const auto version = parse_unsigned(trim(recorded.shell("gcc -dumpversion | cut -d. -f1")));
  SKIP_UNLESS(version >= 12U && version <= 15U, "it needs GCC 12 to 15");
  REQUIRE(recorded.report("-o app.afdo ./app").status == 0);
  const std::string counts = recorded.shell(
      "gcc -O2 -g -Werror -fauto-profile=app.afdo -fdump-tree-optimized=/dev/stdout -c app.c");
  // Counts that are only guessed are called local.
  const std::size_t churn = counts.find(" churn");
  REQUIRE(churn != std::string::npos);
  CHECK_THAT(counts.substr(churn), Contains("[count: "));
  CHECK_THAT(recorded.shell("gcc -O2 -g -fdump-tree-optimized=/dev/stdout -c app.c"),
             !Contains("[count: "));
}

TEST_CASE("BOLT finds its functions in our profile") {
  NEEDS_ROOT();
  const std::string bolt(trim(run("compgen -c | grep -m1 -xE 'llvm-bolt(-[0-9]+)?'").out));
  SKIP_UNLESS(!bolt.empty(), "llvm-bolt is not installed");
  const FeedbackRun recorded("gcc -Wl,--emit-relocs");
  REQUIRE(recorded.report("-o app.fdata ./app").status == 0);
  const std::string log =
      recorded.shell(bolt +
                     " app -o app.bolt -data=app.fdata -reorder-blocks=ext-tsp "
                     "-print-only='churn.*' -print-cfg 2>&1 && ./app.bolt 1000");
  CHECK_THAT(
      log, Contains("Exec Count") && !Contains("BOLT-INFO: 0 out of") && !Contains("were ignored"));

  const Outcome no_lines = recorded.report("--format=llvm-sample ./app");
  CHECK(no_lines.status != 0);
  CHECK_THAT(no_lines.err, Contains("-g"));
  CHECK_THAT(recorded.report("--format=bolt event:page-faults").err, Contains("-e TIMER"));
  CHECK_THAT(recorded.report("--format=bolt --inline").err, Contains("--inline"));
  CHECK_THAT(recorded.report("--format=bolt { ./app } { ./app }").err, Contains("comparison"));
}

TEST_CASE("go build -pgo finds the hot call in our profile") {
  NEEDS_ROOT();
  NEEDS_PROGRAM("go");
  SKIP_UNLESS(run("go help build | grep -e -pgo").status == 0, "it needs Go 1.21");
  const TempDir home;
  home.write("m.go",
             "package main\nvar sink int\n"
             "func small(i int) {\n\tlarge(i)\n}\n"
             "func large(i int) {\n" +
                 join(std::vector<std::string>(20, "\tsink = sink*31 + i\n"), "") +
                 "}\nfunc main() {\n\tfor i := 0; i < 1e7; i++ {\n\t\tsmall(i)\n\t}\n}\n");
  const std::string go = "GOTOOLCHAIN=local GOCACHE=" + quote(build_path("tests/go-cache")) + " go";
  output_of(go + " build -o app m.go", home.path());
  const Recorded session("-g -e page-faults,TIMER ./app", home.path());
  output_of(session.command("opreport", "-o default.pgo ./app"), home.path());
  const std::string decisions = go + " tool compile -p main -m -o m.o {} m.go";
  CHECK_THAT(output_of(fmt::format(fmt::runtime(decisions), ""), home.path()),
             !Contains("inlining call to large"));
  CHECK_THAT(
      output_of(fmt::format(fmt::runtime(decisions), "-pgoprofile default.pgo"), home.path()),
      Contains("inlining call to large"));
}

}  // namespace
}  // namespace oprof::test
