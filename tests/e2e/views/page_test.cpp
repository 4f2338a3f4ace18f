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

TEST_CASE("the page shows opreport's numbers in Chromium, and every control works") {
  NEEDS_PROGRAM("node");
  auto chromium = find_program("chromium");
  if (!chromium) chromium = find_program("google-chrome");
  SKIP_UNLESS(chromium, "chromium is not installed");

  const TempDir pages;
  const KnownSession known;
  write_file(pages / "pruned.html",
             html_page(sprawling_profile(), {.read = {.quiet = true}, .data_budget = 60'000}).html);
  Profile damaged = ProfileBuilder().add({{"main"}, 500}).build();
  damaged.damage = {{.path = "/s/1.db", .cause = "/s/1.db is damaged"}};
  damaged.lossy_ranges = {{{kProfileStart + 4 * kSecond, kProfileStart + 6 * kSecond}, 2000}};
  write_file(pages / "damaged.html", html_page(damaged, {}).html);
  std::optional<Recorded> real;
  if (can_profile_system()) real.emplace("-g " + build_workload(pages, "shares.c") + " 0.3");

  const Outcome checks = run("CHROMIUM=" + quote(*chromium) + " node " +
                             quote(source_path("report/html/test/page.js")) + " " + pages.path() +
                             " " + known.path() + " " + (real ? real->path() : ""));
  INFO(checks.out << checks.err);
  REQUIRE(checks.status == 0);
  if (!real) report_skipped("all passed but source and assembly, which need a real recording");
}

TEST_CASE("a page over its budget is pruned to fit") {
  const Profile profile = sprawling_profile();
  const std::size_t empty = html_page(ProfileBuilder().add({{"main"}}).build(), {}).html.size();
  const std::size_t whole = html_page(profile, {}).html.size() - empty;
  const std::size_t budget = whole / 8;
  const PageOptions small{.read = {.quiet = true}, .data_budget = budget};
  CHECK(html_page(profile, small).html.size() - empty < budget * 4 / 3);
}

}  // namespace
}  // namespace oprof::test
