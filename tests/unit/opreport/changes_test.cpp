// opreport { A } { B }, on profiles whose times are known.
#include <csignal>
#include <random>

#include "libop/base/text.h"
#include "report/analysis/comparison.h"
#include "tests/support/catch.h"
#include "tests/unit/opreport/examples.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;
using Run = std::vector<Samples>;

// Runs of one command, a second apart. Event 1 is OFF_CPU.
Profile runs_of(const std::vector<Run>& runs) {
  ProfileBuilder builder;
  builder.event({.name = "OFF_CPU", .kind = EventKind::kOffCpu});
  std::vector<Process> processes;
  for (const Run& run : runs) {
    const auto pid = static_cast<std::uint32_t>(100 + processes.size());
    const WallTime start = kProfileStart + (pid - 100) * kSecond;
    processes.push_back({.pid = pid,
                         .start = start,
                         .end = start + kSecond,
                         .name = "demo",
                         .wait_status = 0,
                         .is_command = true});
    for (Samples samples : run) {
      samples.pid = pid;
      builder.add(samples);
    }
  }
  Profile profile = builder.build();
  for (Task& task : profile.tasks) task.process_start = processes.at(task.pid - 100).start;
  profile.command = "demo";
  profile.runs = processes;
  return profile;
}

Profile one_run(const Run& run) { return runs_of({run}); }

Profile runs_taking(const std::vector<std::uint64_t>& milliseconds) {
  std::vector<Run> runs;
  runs.reserve(milliseconds.size());
  for (const std::uint64_t samples : milliseconds) runs.push_back({{{"main", "work"}, samples}});
  return runs_of(runs);
}

Samples wait_of(Nanoseconds time, const std::string& waker, std::uint32_t tid) {
  return {.stack = {"main", "lock"},
          .weight = static_cast<std::uint64_t>(time),
          .event = 1,
          .tid = tid,
          .subject = "blocked",
          .peer = waker};
}

// With single spaces.
std::string compared(const std::string& arguments, const Profile& before, const Profile& after) {
  std::string text = opreport(arguments, before, after);
  const auto both_spaces = [](char a, char b) { return a == ' ' && b == ' '; };
  text.erase(std::unique(text.begin(), text.end(), both_spaces), text.end());
  return text;
}

int gate(const std::string& arguments, const Profile& before, const Profile& after) {
  int status = -1;
  opreport(arguments, before, after, &status);
  return status;
}

TEST_CASE("a function that stayed the same while another got faster has not changed") {
  const Profile before = one_run({{{"main", "steady"}, 300}, {{"main", "slow"}, 900}});
  const Profile after = one_run({{{"main", "steady"}, 305}, {{"main", "slow"}, 100}});
  CHECK(compared("-n", before, after) == " 900 ms 100 ms -800 ms -88.9% slow\n");
  CHECK_THAT(compared("", before, after),
             Contains("Comparing the totals of two runs") &&
                 Contains(" 300 ms 305 ms +5 ms +1.7%~ (1 row folded away"));
  CHECK_THAT(compared("-t 0", before, after), Contains("+1.7%~ steady"));
  CHECK_THAT(compared("--format=json", before, after),
             Contains(R"("change_percent":1.666667,"change_is_noise":true)"));
  CHECK_THAT(compared("--shares", before, after), Contains("+201.235"));
}

TEST_CASE("runs compare totals, and stretches of time compare rates") {
  Profile before = runs_taking({1000});
  Profile after = runs_taking({3000});
  after.coverage = {{kProfileStart, kProfileStart + 30 * kSecond}};
  CHECK(compared("-n", before, after) == " 1 s 3 s +2 s +200.0% work\n");
  CHECK_THAT(compared("-t 0 { since:1h } { }", before, after),
             Contains("Comparing rates") && Contains(" 100 ms 100 ms 0 +0.0%~ work"));
  SECTION("of the whole machine") { before.system_wide = after.system_wide = true; }
  SECTION("of a command that was cut off") { after.runs[0].end = 0; }
  CHECK_THAT(compared("", before, after), Contains("Comparing rates") && !Contains("work"));
}

TEST_CASE("stacks show changes that cancel out in their caller, and in their callee") {
  const Profile before = one_run({{{"main", "a", "leaf"}, 800}, {{"main", "b", "leaf"}, 200}});
  const Profile after =
      one_run({{{"main", "a", "leaf"}, 200}, {{"main", "b", "leaf"}, 800}, {{"main", "c"}, 1}});
  CHECK(compared("-n", before, after).empty());
  CHECK(compared("-n --tree", before, after) ==
        " 1 s 1 s +1 ms +0.1%~ demo main\n"
        " 800 ms 200 ms -600 ms -75.0% demo a\n"
        " 800 ms 200 ms -600 ms -75.0% demo leaf\n"
        " 200 ms 800 ms +600 ms +300.0% demo b\n"
        " 200 ms 800 ms +600 ms +300.0% demo leaf\n");
  CHECK_THAT(
      compared("-n --inverted", before, after),
      Catch::StartsWith(" 1 s 1 s 0 +0.0%~ demo leaf\n 800 ms 200 ms -600 ms -75.0% demo a\n"));
  CHECK_THAT(
      compared("-n -c -i leaf", before, after),
      Contains("-75.0% demo a\n 1 s 1 s 0 +0.0%~ demo leaf\n") && Contains("+300.0% demo b\n"));
  CHECK(compared("-n --sort=total --top=1", before, after) == " 800 ms 200 ms -600 ms -75.0% a\n");
  CHECK(compared("--format=folded", before, after) ==
        "demo;main;a;leaf 800 200\ndemo;main;b;leaf 200 800\ndemo;main;c 0 1\n");
  for (const std::string view : {"--tree", "-c"}) {
    CHECK_THAT(compared(view + " --format=csv", before, after),
               Contains(",800000000,200000000,-600000000,") && Contains(",-75,false\n"));
  }
}

TEST_CASE(
    "a wait has no sampling noise, and matches whatever its threads' ids and program's name") {
  const Profile before = one_run({{{"main"}, 200}, wait_of(200 * kMillisecond, "demo:101", 102)});
  Run run = {
      {{"main"}, 200}, wait_of(kSecond, "demo2:701", 702), wait_of(kSecond, "demo2:703", 704)};
  for (Samples& samples : run) samples.application = "/src/demo2";
  const Profile after = one_run(run);
  CHECK(compared("-n --wall", before, after) ==
        " 200 ms 2 s +1.8 s +900.0% demo2 blocked lock < main\n");
  CHECK_THAT(compared("--tree", before, after),
             Contains("+900.0% [waiting] [blocked, woken by demo2]\n"));
  CHECK_THAT(compared("--wall --format=json", before, after),
             Contains(R"("change_percent":900,"change_is_noise":false)"));
  CHECK_THAT(compared("--wall", before, after), !Contains("shown in nanoseconds"));
  CHECK(gate("--fail-above=50", before, after) == 3);
  // Three times a trifle is still one.
  CHECK(gate("--fail-above=50", one_run({{{"main"}, 200}, wait_of(kMillisecond, "", 0)}),
             one_run({{{"main"}, 200}, wait_of(3 * kMillisecond, "", 0)})) == 0);
}

TEST_CASE("generated code matches across the processes of repeated runs") {
  const Profile before = runs_of({{{{"100.jo!run"}, 500}}, {{{"101.jo!run"}, 500}}});
  const Profile after = runs_of({{{{"300.jo!run"}, 1000}}, {{{"301.jo!run"}, 1000}}});
  CHECK(compared("-n -t 0", before, after) == " 500 ms 1 s +500 ms +100.0% run\n");
}

TEST_CASE("a side without stacks is compared flat, and the report says so") {
  const Profile flat =
      one_run({{.stack = {"work"}, .samples = 500, .end = StackEnd::kNotRecorded}});
  CHECK_THAT(compared("--tree", flat, runs_taking({1000})),
             Contains("the baseline has no stacks, so both are compared flat") &&
                 Contains(" 500 ms 1 s +500 ms +100.0% demo work\n") && !Contains("main"));
}

TEST_CASE("a selection that only one side has is new, or gone") {
  const Profile before = runs_taking({500});
  const Profile after = one_run({{{"main", "work"}, 500}, {{"main", "fresh"}, 100}});
  CHECK(compared("-n --focus=fresh", before, after) == " 0 100 ms +100 ms new fresh\n");
  CHECK(compared("-n -l -i fresh", after, before) == " 100 ms 0 -100 ms -100.0% fresh\n");
  CHECK(gate("--focus=fresh --fail-above=10", before, after) == 3);
  CHECK(gate("--focus=work --fail-above=10", before, after) == 0);
  CHECK_THROWS_WITH(compared("--focus=neither", before, after), Contains("leave no samples"));
}

TEST_CASE("runs are compared by their mean, and their spread is noise") {
  const Profile steady = runs_taking({1000, 1010, 990});
  CHECK(compared("-n", steady, runs_taking({1200, 1210, 1190, 1200})) ==
        " 1 s 1.2 s +200 ms +20.0% work\n");
  CHECK(compared("-n", steady, runs_taking({800, 1600, 900, 1500})).empty());
  CHECK_THAT(compared("", steady, runs_taking({1200})), Contains("so few runs"));
  CHECK_THAT(compared("", steady, steady), !Contains("so few runs"));
  CHECK(gate("--fail-above=10%", steady, runs_taking({1200, 1210, 1190})) == 3);
  CHECK(gate("--fail-above=25", steady, runs_taking({1200, 1210, 1190})) == 0);
  CHECK(gate("--fail-above=10", steady, runs_taking({800, 1600, 900, 1500})) == 0);
  CHECK(gate("--fail-above=10", steady, runs_taking({500, 500})) == 0);
}

TEST_CASE("the gate seldom fails an unchanged program, and seldom passes one that is 20% slower") {
  std::mt19937 random(1);
  // Five runs a side, of a second give or take 5%.
  const auto record = [&](double milliseconds) {
    std::normal_distribution<double> time(milliseconds, milliseconds * 0.05);
    std::vector<std::uint64_t> runs(5);
    for (std::uint64_t& run : runs) run = std::llround(time(random));
    return runs_taking(runs);
  };
  const auto fails = [&](double slower) {
    const Profile before = record(1000);
    const Profile after = record(1000 * slower);
    return ProfileComparison(before, after, {}, true).total().grew_by_more_than(5);
  };
  int false_alarms = 0;
  int caught = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    false_alarms += fails(1) ? 1 : 0;
    caught += fails(1.2) ? 1 : 0;
  }
  CAPTURE(false_alarms, caught);
  CHECK(false_alarms < 20);
  CHECK(caught >= 1900);
}

TEST_CASE("the gate refuses a side that ended early or lost samples") {
  const Profile good = runs_taking({1000, 1000});
  Profile bad = runs_taking({1000, 300});
  std::string cause;
  SECTION("killed") {
    bad.runs[1].wait_status = SIGSEGV;
    cause = "run 2 of 2 was killed by signal 11";
  }
  SECTION("failed") {
    bad.runs[0].wait_status = 2 << 8;
    cause = "run 1 of 2 exited with status 2";
  }
  SECTION("unfinished") {
    bad.runs[1].wait_status = -1;
    cause = "not seen to end";
  }
  SECTION("with a child that crashed") {
    bad.crashes = {{.pid = 7, .name = "worker", .wait_status = SIGABRT}};
    cause = "worker (pid 7) crashed";
    CHECK(gate("--fail-above=10", bad, bad) == 0);
  }
  SECTION("lossy") {
    bad.recorded_samples = 1300;
    bad.lossy_ranges = {{bad.range(), 700, 1300}};
    cause = "35.0% of its samples were lost";
  }
  CHECK_THROWS_WITH(gate("--fail-above=10", good, bad),
                    Contains("the new profile") && Contains(cause));
  CHECK_THROWS_WITH(gate("--fail-above=10", bad, good),
                    Contains("the baseline") && Contains(cause));
}

TEST_CASE("a fall that lost samples explain is not said to be beyond the noise") {
  const Profile whole = runs_taking({1000});
  Profile lossy = runs_taking({300});
  lossy.recorded_samples = 300;
  lossy.lossy_ranges = {{.range = lossy.range(), .lost = 700}};
  CHECK_THAT(compared("-l", whole, lossy), Contains("-70.0%, but too many samples were lost"));
  CHECK_THAT(compared("-l", lossy, whole), Contains("+233.3%, but too many samples were lost"));
  lossy.lossy_ranges[0].of_other_events = 700;
  CHECK_THAT(compared("-l", whole, lossy), Contains("-70.0%, beyond the noise"));
}

TEST_CASE("options that a comparison cannot honour are refused") {
  const Profile run = runs_taking({100});
  CHECK_THROWS_WITH(compared("--timeline", run, run), Contains("--timeline has no form"));
  CHECK_THROWS_WITH(compared("--tree --shares", run, run), Contains("only a list of functions"));
  CHECK_THROWS_WITH(compared("--wall", run, run), Contains("OFF_CPU"));
  CHECK_THROWS_WITH(compared("-c -i work --fail-above=5", run, run), Contains("choose rows"));
  CHECK_THROWS_WITH(compared("--fail-above=much", run, run), Contains("does not take"));
  CHECK_THROWS_WITH(opreport("--fail-above=5", run), Contains("needs two profiles"));
}

}  // namespace
}  // namespace oprof::test
