#include "report/html/page.h"

#include <optional>

#include "libop/query/read_options.h"
#include "libop/query/session_source.h"
#include "report/analysis/shown_trace.h"
#include "tests/e2e/support/needs_event.h"
#include "tests/e2e/views/known_trace.h"
#include "tests/e2e/views/page_profiles.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/skip.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

std::string page_of(const Profile& profile, std::size_t budget = PageOptions().data_budget) {
  return html_page({&profile}, {.read = {.quiet = true}, .data_budget = budget}).html;
}

std::string page_of_longest_events(const KnownSession& known) {
  const auto source =
      open_profiles({.sessions = {"traced"}}, {.directory = {known.path()}, .quiet = true});
  const TraceReader reader = source.open_trace();
  ShownTrace trace(reader, {});
  const Profile profile = source.load(Detail::everything());
  return html_page({&profile}, {.read = {.quiet = true}, .trace = &trace, .most_trace_events = 20})
      .html;
}

// Runs one of report/html/test.
void run_checks(const std::string& script, const KnownSession& known, const TempDir& pages,
                const std::string& arguments = "", const std::string& environment = "") {
  add_page_profiles(known, pages);
  add_known_traces(known);
  write_file(pages / "longest.html", page_of_longest_events(known));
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

TEST_CASE("the exports for Perfetto and the Firefox Profiler hold opreport's rows",
          "[any-viewer]") {
  NEEDS_PROGRAM("node");
  const TempDir files;
  std::optional<Recorded> real;
  if (can_profile_system() && !lack_for("OFF_CPU"))
    real.emplace("--trace -g " + build_workload(files, "waits.c") + " known");
  run_checks("exports.js", KnownSession(), files, real ? real->path() : "");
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
