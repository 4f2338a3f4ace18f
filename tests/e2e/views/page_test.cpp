#include "report/html/page.h"

#include <optional>

#include "tests/e2e/views/known_session.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

// 6,000 samples in "hot", and one in each of 30,000 stacks that end in "cold".
Profile sprawling_profile() {
  ProfileBuilder builder;
  builder.add({.stack = {"main", "hot"}, .samples = 6000});
  for (std::uint32_t at = 0; at < 30'000; ++at) {
    const auto frame = [&](std::uint32_t part) { return "f" + std::to_string(part % 32); };
    builder.add({.stack = {"main", frame(at), frame(at / 32), frame(at / 1024), "cold"},
                 .pid = 1000 + at % 300,
                 .at = at % 97 * kTick});
  }
  return builder.build();
}

// A hardware event, bytes that add up and bytes that are a level, an idle CPU, and a thread that
// changes its name.
Profile profile_of_units() {
  constexpr std::uint64_t kMiB = 1 << 20;
  ProfileBuilder builder;
  const auto event = [&](const char* name, EventKind kind, Measure measure) {
    return builder.event(
        {.name = name, .kind = kind, .count = 100'000, .stack_depth = 128, .measure = measure});
  };
  const EventId cycles = event("cycles", EventKind::kHardware, {});
  const EventId allocated = event("ALLOCATED", EventKind::kProbe, {Unit::kBytes, false});
  const EventId live = event("LIVE", EventKind::kProbe, {Unit::kBytes, false, true});
  for (std::uint64_t second = 0; second < 10; ++second) {
    const auto at = static_cast<Nanoseconds>(second) * kSecond;
    builder.add({.stack = {"main", "spin"}, .samples = 40 + second, .at = at})
        .add({.stack = {"kallsyms!do_idle"},
              .samples = 50,
              .application = "kallsyms",
              .comm = "swapper/1",
              .pid = 0,
              .at = at})
        .add({.stack = {"main", "spin"}, .samples = 70, .event = cycles, .at = at})
        .add({.stack = {"thread", "crunch"},
              .samples = 30,
              .event = cycles,
              .comm = second < 8 ? "cruncher" : "done",
              .tid = 101,
              .at = at})
        .add({.stack = {"main", "grow"}, .weight = 3 * kMiB, .event = allocated, .at = at})
        .add({.stack = {"main", "grow"}, .weight = (second + 1) * kMiB, .event = live, .at = at});
    if (second > 4) continue;
    builder.add({.stack = {"cache"}, .weight = 9 - second, .event = live, .pid = 200, .at = at});
  }
  return builder.build();
}

std::string page_of(const Profile& profile, std::size_t budget = PageOptions().data_budget) {
  return html_page({&profile}, {.read = {.quiet = true}, .data_budget = budget}).html;
}

// Runs one of report/html/test.
void run_checks(const std::string& script, const TempDir& pages, const std::string& arguments = "",
                const std::string& environment = "") {
  const KnownSession known;
  known.add("units", profile_of_units());
  const Outcome checks =
      run(environment + " node " + quote(source_path("report/html/test/" + script)) + " " +
          pages.path() + " " + known.path() + " " + arguments);
  INFO(checks.out << checks.err);
  REQUIRE(checks.status == 0);
}

TEST_CASE("the page's sums are those of opreport's JSON") {
  NEEDS_PROGRAM("node");
  run_checks("sums.js", TempDir());
}

TEST_CASE("the page shows opreport's numbers in Chromium, and every control works") {
  NEEDS_PROGRAM("node");
  auto chromium = find_program("chromium");
  if (!chromium) chromium = find_program("google-chrome");
  SKIP_UNLESS(chromium, "chromium is not installed");

  const TempDir pages;
  write_file(pages / "pruned.html", page_of(sprawling_profile(), 60'000));
  Profile damaged = ProfileBuilder().add({{"main"}, 500}).build();
  damaged.damage = {{.path = "/s/1.db", .cause = "/s/1.db is damaged"}};
  damaged.lossy_ranges = {{{kProfileStart + 4 * kSecond, kProfileStart + 6 * kSecond}, 2000}};
  write_file(pages / "damaged.html", page_of(damaged));
  std::optional<Recorded> real;
  if (can_profile_system()) real.emplace("-g " + build_workload(pages, "shares.c") + " 0.3");

  run_checks("page.js", pages, real ? real->path() : "", "CHROMIUM=" + quote(*chromium));
  if (!real) report_skipped("all passed but source and assembly, which need a real recording");
}

TEST_CASE("a page over its budget is pruned to fit") {
  const Profile profile = sprawling_profile();
  const std::size_t empty = page_of(ProfileBuilder().add({{"main"}}).build()).size();
  const std::size_t whole = page_of(profile).size() - empty;
  const std::size_t budget = whole / 8;
  CHECK(page_of(profile, budget).size() - empty < budget * 4 / 3);
}

}  // namespace
}  // namespace oprof::test
