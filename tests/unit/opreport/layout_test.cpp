#include <cstdlib>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/unit/opreport/examples.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

// A golden file is "$ opreport ARGUMENTS" lines, each with its output below.
// OPROF_UPDATE_GOLDEN=1 writes the output anew: read the difference before committing it.
template <typename... Profiles>
void check_golden(const std::string& name, const Profiles&... profiles) {
  const std::string path = source_path("tests/unit/opreport/golden/" + name + ".txt");
  const std::string expected = read_file(path);
  const std::string_view prompt = "$ opreport";
  std::string actual;
  for (const std::string_view line : split(expected, '\n')) {
    if (!line.starts_with(prompt)) continue;
    actual.append(line).append("\n").append(
        opreport(std::string(line.substr(prompt.size())), profiles...));
  }
  if (std::getenv("OPROF_UPDATE_GOLDEN") != nullptr) return write_file(path, actual);
  REQUIRE(!actual.empty());
  CHECK(actual == expected);
}

Profile demo_of(std::uint64_t heavy, std::uint64_t mix, const std::vector<Samples>& more = {}) {
  ProfileBuilder builder;
  builder.add({{"heavy"}, heavy}).add({{"/src/libmix.so!mix"}, mix});
  for (const Samples& samples : more) builder.add(samples);
  Profile profile = builder.build();
  profile.separation = {.library = true, .kernel = true};
  return profile;
}

// Scripts parse these layouts, so they are spelt out here, where no update of a golden file
// reaches.
TEST_CASE("the image summary has OProfile's layout") {
  Profile profile = demo_of(521, 287);
  profile.events[0] = {.name = "CPU_CLK_UNHALTED",
                       .description = "CPU Clocks not Halted",
                       .kind = EventKind::kHardware};
  profile.coverage.clear();
  CHECK(opreport("", profile) ==
        "CPU: AMD64 generic, speed 2445.41 MHz (estimated)\n"
        "Counted CPU_CLK_UNHALTED events (CPU Clocks not Halted) with a unit mask of 0x00 (No unit "
        "mask) count 1000000\n"
        "CPU_CLK_UNHALT...|\n"
        "  samples|      %|\n"
        "------------------\n"
        "      808 100.000 demo\n"
        "\tCPU_CLK_UNHALT...|\n"
        "\t  samples|      %|\n"
        "\t------------------\n"
        "\t      521 64.4802 demo\n"
        "\t      287 35.5198 libmix.so\n");
}

TEST_CASE("the list of symbols has OProfile's layout") {
  CHECK_THAT(opreport("-l", demo_of(521, 287)),
             Catch::EndsWith("\nsamples  %        image name               symbol name\n"
                             "521      64.4802  demo                     heavy\n"
                             "287      35.5198  libmix.so                mix\n"));
}

TEST_CASE("the call graph has OProfile's layout") {
  Profile profile = ProfileBuilder()
                        .add({{"main", "heavy"}, 354})
                        .add({{"main", "light", "heavy"}, 91})
                        .add({{"main", "light", "/src/libmix.so!mix"}, 221})
                        .build();
  profile.separation.library = true;
  const std::string rule = std::string(79, '-') + "\n";
  CHECK_THAT(opreport("-c", profile),
             Catch::Contains("samples  %        image name               symbol name\n" + rule +
                             "  91       20.4494  demo                     light\n"
                             "  354      79.5506  demo                     main\n"
                             "445      66.8168  demo                     heavy\n"
                             "  445      100.000  demo                     heavy [self]\n" +
                             rule) &&
                 Catch::Contains(rule +
                                 "  312      100.000  demo                     main\n"
                                 "0              0  demo                     light\n"
                                 "  221      70.8333  libmix.so                mix\n"
                                 "  91       29.1667  demo                     heavy\n"
                                 "  0              0  demo                     light [self]\n" +
                                 rule));
}

TEST_CASE("a comparison has OProfile's layout") {
  CHECK_THAT(opreport("-l --shares", demo_of(542, 270), demo_of(449, 93)),
             Catch::EndsWith("\nsamples  %        diff %    image name               symbol name\n"
                             "449      82.8413  +24.1091  demo                     heavy\n"
                             "93       17.1587  -48.3969  libmix.so                mix\n"));
}

TEST_CASE("text views match their golden files") {
  check_golden("flat", machine_example());
  check_golden("stacks", machine_example());
  check_golden("waiting", waiting_example());
  check_golden("comparison", demo_of(500, 300, {{{"steady"}, 100}, {{"gone"}, 100}}),
               demo_of(700, 100, {{{"steady"}, 105}, {{"fresh"}, 95}}));
}

TEST_CASE("separated threads and CPUs match their golden file") {
  Profile profile = machine_example();
  profile.separation = {true, true, true, true};
  check_golden("columns", profile);
}

TEST_CASE("exports match their golden file") { check_golden("exports", machine_example()); }

TEST_CASE("of many threads the hottest get columns, and the rest share one") {
  ProfileBuilder builder;
  for (std::uint32_t tid = 1; tid <= 10; ++tid)
    builder.add({.stack = {"spin"}, .samples = 10 * tid, .tid = tid});
  Profile profile = builder.build();
  profile.separation.thread = true;
  CHECK_THAT(opreport("", profile),
             Catch::Contains("The other 3 threads") &&
                 Catch::Contains("\n           tid:10|            tid:9|") &&
                 Catch::EndsWith("       40 100.000        60 100.000 demo\n"));
}

TEST_CASE("a timeline's steps are never finer than what was stored") {
  Profile profile = ProfileBuilder().add({{"main"}, 5000}).build();
  profile.coarsest_step = 10 * kSecond;
  CHECK(opreport("--timeline --step=1s -n", profile) ==
        "2023-11-14T22:13:20.0      5000    0.50  #####...............  100% demo\n");
}

TEST_CASE("options that make no sense are refused, with the fix") {
  const auto [arguments, fix] =
      GENERATE(table<std::string, std::string>({{"-g", "--symbols"},
                                                {"-w", "--symbols"},
                                                {"-a", "--symbols"},
                                                {"-i main", "--symbols"},
                                                {"-l -%", "--details"},
                                                {"-c -d", "one at a time"},
                                                {"-X -l -a", "--accumulated"},
                                                {"-X -g", "--symbols"},
                                                {"--merge=threads", "tid"},
                                                {"--sort=size", "app-name"},
                                                {"--group-by=user", "cgroup"},
                                                {"--format=yaml", "callgrind"},
                                                {"-t 101", "0 to 100"},
                                                {"-t nan", "0 to 100"},
                                                {"--step=1s", "--timeline"},
                                                {"--timeline --step=0", "0.1 s"},
                                                {"--quality --format=folded", "json"},
                                                {"--tree=sideways", "inverted"},
                                                {"--focus=wrker", "worker"},
                                                {"-l -i mixx", "mix"},
                                                {"--no-source", "html"}}));
  INFO(arguments);
  std::string given = "nothing: it was accepted";
  try {
    opreport(arguments, machine_example());
  } catch (const Error& error) {
    given = error.fix();
  }
  CHECK_THAT(given, Catch::Contains(fix));
}

TEST_CASE("an event with no samples has no share of names or stacks") {
  Profile profile = machine_example();
  for (Count& count : profile.counts) count.samples = count.weight = 0;
  CHECK_THAT(opreport("--quality", profile), Catch::Contains("Quality of TIMER: 0") &&
                                                 !Catch::Contains("with a name") &&
                                                 !Catch::Contains("operf -g"));
}

}  // namespace
}  // namespace oprof::test
