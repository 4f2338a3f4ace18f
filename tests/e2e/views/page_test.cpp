#include "report/html/page.h"

#include <fmt/format.h>

#include <optional>
#include <random>

#include "tests/e2e/support/needs_event.h"
#include "tests/e2e/views/known_session.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

// One sample in each of 10,000 deep stacks, of which 96% pass through "hub", and 300 in "hot".
Profile sprawling_profile() {
  ProfileBuilder builder;
  builder.add({.stack = {"main", "hot"}, .samples = 300});
  std::minstd_rand random;
  for (std::uint32_t at = 0; at < 10'000; ++at) {
    std::vector<std::string> stack = {"main"};
    while (stack.size() < 12) stack.push_back("f" + std::to_string(random() % 32));
    stack.insert(stack.end(), {at % 101 == 0 ? "spoke" : "hub", "cold"});
    builder.add({.stack = std::move(stack), .pid = 1000 + at % 300, .at = at % 97 * kTick});
  }
  return builder.build();
}

// 20 programs, with 100 functions whose long names differ only in the middle.
Profile crowded_profile() {
  ProfileBuilder builder;
  for (std::uint32_t at = 0; at < 100; ++at) {
    const std::string name = fmt::format(
        "/lib/"
        "libacme.so!acme::storage::replication::detail::RequestHandler<std::basic_string<char, "
        "std::char_traits<char>, std::allocator<char> > >::handle_{}(acme::Request const&, "
        "acme::Response&) const",
        at);
    builder.add({.stack = {"main", name},
                 .samples = 10 + at,
                 .application = fmt::format("/bin/tool{}", at % 20),
                 .pid = 1000 + at % 20,
                 .at = at * kTick});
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
void run_checks(const std::string& script, const KnownSession& known, const TempDir& pages,
                const std::string& arguments = "", const std::string& environment = "") {
  known.add("units", profile_of_units());
  const Outcome checks =
      run(environment + " node " + quote(source_path("report/html/test/" + script)) + " " +
          pages.path() + " " + known.path() + " " + arguments);
  INFO(checks.out << checks.err);
  REQUIRE(checks.status == 0);
}

// `browser` is an assignment that test/browser.js reads.
void check_in_browser(const std::string& browser) {
  const TempDir pages;
  const KnownSession known;
  const Profile deep = sprawling_profile();
  known.add("deep", deep);
  known.add("crowd", crowded_profile());
  write_file(pages / "pruned.html", page_of(deep, 60'000));
  Profile damaged = ProfileBuilder().add({{"main"}, 500}).build();
  damaged.damage = {{.path = "/s/1.db", .cause = "/s/1.db is damaged"}};
  damaged.lossy_ranges = {{{kProfileStart + 4 * kSecond, kProfileStart + 6 * kSecond}, 2000}};
  write_file(pages / "damaged.html", page_of(damaged));
  std::optional<Recorded> real;
  std::optional<Recorded> waits;
  if (can_profile_system()) real.emplace("-g " + build_workload(pages, "shares.c") + " 0.3");
  if (real && !lack_for("OFF_CPU"))
    waits.emplace("--wall " + build_workload(pages, "waits.c") + " known");

  run_checks("page.js", known, pages,
             (real ? real->path() : "") + " " + (waits ? waits->path() : ""), browser);
  if (!waits) report_skipped("all passed but source and assembly, which need real recordings");
}

TEST_CASE("the page's sums are those of opreport's JSON") {
  NEEDS_PROGRAM("node");
  run_checks("sums.js", KnownSession(), TempDir());
}

TEST_CASE("the page shows opreport's numbers in Chromium, and every control works") {
  NEEDS_PROGRAM("node");
  auto chromium = find_program("chromium");
  if (!chromium) chromium = find_program("google-chrome");
  SKIP_UNLESS(chromium, "chromium is not installed");
  check_in_browser("CHROMIUM=" + quote(*chromium));
}

TEST_CASE("the page does the same in Firefox") {
  NEEDS_PROGRAM("node");
  auto firefox = find_program("firefox-esr");
  if (!firefox) firefox = find_program("firefox");
  SKIP_UNLESS(firefox, "firefox is not installed");
  check_in_browser("FIREFOX=" + quote(*firefox));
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
