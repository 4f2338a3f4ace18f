#include <nlohmann/json.hpp>

#include "tests/support/catch.h"
#include "tests/unit/opreport/examples.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;

nlohmann::json rows_of(const std::string& view, const Profile& profile, const char* zone = "UTC") {
  return nlohmann::json::parse(opreport(view + " --format=json", profile, zone))["rows"];
}

// One CPU is busy for 10 s, but the samples of these seconds are missing.
Profile busy_except(int first, int last) {
  ProfileBuilder builder;
  for (int second = 0; second < 10; ++second) {
    if (second >= first && second <= last) continue;
    for (Nanoseconds at = 0; at < kSecond; at += kTick) {
      builder.add({.stack = {"main"}, .samples = 100, .at = second * kSecond + at});
    }
  }
  Profile profile = builder.build();
  profile.processes = {{.pid = 100, .start = kProfileStart, .name = "demo"}};
  profile.system_wide = true;
  return profile;
}

// 1,460 samples of cycles at 1,000 Hz, in 0.22 s of CPU time.
Profile cycles_with_clock() {
  Profile profile = ProfileBuilder().add({{"main"}, 1460}).build();
  profile.events[0] = {.name = "cycles", .kind = EventKind::kHardware, .frequency_hz = 1000};
  profile.cpu_time[0].weight = 220 * kMillisecond;
  profile.processes = {{.pid = 100, .start = kProfileStart, .name = "demo"}};
  return profile;
}

// Half a CPU is busy for that many hours.
Profile steady_from(WallTime begin, int hours) {
  ProfileBuilder builder;
  for (Nanoseconds at = 0; at < hours * kHour; at += 15 * kMinute) {
    builder.add({.stack = {"main"}, .samples = 450'000, .at = begin + at - kProfileStart});
  }
  Profile profile = builder.build();
  profile.coverage = profile.timed_coverage = {{begin, begin + hours * kHour}};
  return profile;
}

std::vector<double> hours_of(const nlohmann::json& rows) {
  std::vector<double> hours;
  for (const nlohmann::json& row : rows) {
    CHECK(row["load"].get<double>() == Approx(0.5));
    hours.push_back(row["recorded_ns"].get<double>() / kHour);
  }
  return hours;
}

TEST_CASE("beside cycles, CPU time is the clock's") {
  const Profile profile = cycles_with_clock();
  CHECK(rows_of("--timeline --step=1s", profile)[0]["load"].get<double>() == Approx(0.22));
  CHECK(rows_of("--processes", profile)[0]["cpu"] == 220 * kMillisecond);
  CHECK(rows_of("--timeline --step=1s --focus=main", profile)[0]["load"].is_null());
}

TEST_CASE("where no clock ran, time is unknown or the process's own") {
  Profile profile = cycles_with_clock();
  profile.cpu_time.clear();
  profile.timed_coverage.clear();
  for (const nlohmann::json& row : rows_of("--timeline", profile)) CHECK(row["load"].is_null());
  const nlohmann::json unknown = rows_of("--processes", profile);
  REQUIRE(unknown.size() == 1);
  CHECK(unknown[0]["cpu"].is_null());
  CHECK(unknown[0]["waiting"].is_null());
  profile.processes[0].end = kProfileStart + kSecond;
  profile.processes[0].cpu_time = 220 * kMillisecond;
  CHECK(rows_of("--processes", profile)[0]["cpu"] == 220 * kMillisecond);
}

TEST_CASE("a timeline leaves out an idle CPU's time, but not its interrupts") {
  ProfileBuilder builder;
  const EventId interrupts = builder.event({.name = "IRQ_TIME", .kind = EventKind::kIrqTime});
  for (const EventId event : {EventId{0}, interrupts})
    builder.add({.stack = {"idle"},
                 .weight = 5000,
                 .event = event,
                 .application = "kallsyms",
                 .comm = "swapper/0"});
  std::map<std::string, int> weights;
  for (const nlohmann::json& row : rows_of("--timeline", builder.build()))
    weights[row["event"]] += row["weight"].get<int>();
  CHECK(weights == std::map<std::string, int>{{"TIMER", 0}, {"IRQ_TIME", 5000}});
}

TEST_CASE("interrupts have no code, which --quality does not take for a fault") {
  ProfileBuilder builder;
  const EventId interrupts = builder.event({.name = "IRQ_TIME", .kind = EventKind::kIrqTime});
  Profile profile = builder.add({.stack = {"a"}, .event = interrupts}).build();
  profile.counts[0].leaf = kUnmappedLocation;
  CHECK_THAT(opreport("--quality", profile),
             Contains("IRQ_TIME: 1 interrupts\n  lost") && !Contains("remedy"));
}

TEST_CASE("a timer's load is that of the stacks in focus") {
  const Profile profile = ProfileBuilder().add({{"a", "x"}, 300}).add({{"b", "x"}, 500}).build();
  CHECK(rows_of("--timeline --step=1s --focus=a", profile)[0]["load"].get<double>() == Approx(0.3));
}

TEST_CASE("time that was not recorded is not idle, and makes no process look small") {
  constexpr Nanoseconds kLater = 240 * kHour + 30 * kMinute;
  Profile profile = busy_except(10, 10);
  profile.coverage.push_back({kProfileStart + kLater, kProfileStart + kLater + 2 * kSecond});
  profile.timed_coverage = profile.coverage;
  std::vector<Nanoseconds> idle;
  for (const nlohmann::json& row : rows_of("--processes", profile)) {
    if (row["kind"] == "idle") idle.push_back(row["wall"]);
  }
  CHECK(idle == std::vector<Nanoseconds>{10 * kSecond, 2 * kSecond});
  for (std::uint32_t pid = 200; pid < 250; ++pid) {
    profile.processes.push_back({.pid = pid, .start = kProfileStart, .end = kProfileStart + 1});
  }
  CHECK_THAT(opreport("--processes", profile), Contains("100  demo\n"));
}

TEST_CASE("lost waits add nothing to the load of the CPUs") {
  Profile profile = busy_except(4, 5);
  profile.lossy_ranges = {{.range = {kProfileStart + 4 * kSecond, kProfileStart + 6 * kSecond},
                           .lost = 25'000,
                           .of_other_events = 25'000}};
  const nlohmann::json rows = rows_of("--timeline --step=1s", profile);
  CHECK(rows[3]["load"].get<double>() == Approx(1));
  CHECK(rows[4]["load"].get<double>() == 0);
  CHECK(rows[4]["samples_lost"] == false);
}

TEST_CASE("lost allocations and I/O mark their own event's steps, and not the timer's") {
  const EventKind kind = GENERATE(EventKind::kHeapAllocated, EventKind::kIoRead);
  ProfileBuilder builder;
  const EventId bytes =
      builder.event({.name = "BYTES", .kind = kind, .measure = Measure::of(kind)});
  Profile profile = builder.add({{"a"}, 1}).add({.stack = {"a"}, .event = bytes}).build();
  profile.lossy_ranges = {{.range = profile.range(), .lost = 7, .of_other_events = 7}};
  std::map<std::string, bool> marked;
  for (const nlohmann::json& row : rows_of("--timeline", profile))
    marked[row["event"]] = row["samples_lost"];
  CHECK(marked == std::map<std::string, bool>{{"TIMER", false}, {"BYTES", true}});
}

TEST_CASE("time whose samples were lost is estimated and marked, and never idle") {
  Profile profile = busy_except(4, 5);
  // The recording may know the stretch exactly, or only the commit that held it.
  const int slack = GENERATE(0, 2);
  profile.lossy_ranges = {
      {{kProfileStart + (4 - slack) * kSecond, kProfileStart + (6 + slack) * kSecond}, 2000}};
  const nlohmann::json rows = rows_of("--timeline --step=1s", profile);
  REQUIRE(rows.size() == 10);
  for (int second = 0; second < 10; ++second) {
    CHECK(rows[second]["load"].get<double>() == Approx(1));
    CHECK(rows[second]["samples_lost"] == (second >= 4 - slack && second < 6 + slack));
  }
  CHECK_THAT(opreport("--timeline --step=1s", profile),
             Contains("0   ~1.00  ##########??????????  (samples lost)\n"));
  for (const char* view : {"--timeline --step=1d", "--timeline --step=5s"}) {
    for (const nlohmann::json& row : rows_of(view, profile))
      CHECK(row["load"].get<double>() == Approx(1));
  }
  for (const nlohmann::json& row : rows_of("--processes", profile)) {
    CHECK((row["kind"] == "idle" ? row["idle_cpus"] == 1 : row["samples_lost"] == true));
  }
}

TEST_CASE("lost time that nothing can estimate has no load") {
  Profile profile = busy_except(4, 5);
  profile.lossy_ranges = {{{kProfileStart + 4 * kSecond, kProfileStart + 6 * kSecond}, 2000}};
  SECTION("as the selected code has no sample") { profile.cpu_time.clear(); }
  SECTION("as the losses may be other programs'") { profile.system_wide = false; }
  const nlohmann::json rows = rows_of("--timeline --step=1s", profile);
  CHECK(rows[3]["load"].is_number());
  CHECK(rows[4]["load"].is_null());
}

// The zones are spelt out, so that they need no tzdata.
TEST_CASE("a timeline's days and hours are local") {
  const WallTime midnight = 1'792'800'000 * kSecond;  // 2026-10-24T00:00:00Z
  const char* const india = "IST-5:30";
  const char* const berlin = "CET-1CEST,M3.5.0,M10.5.0/3";  // It goes back at 01:00Z on the 25th.
  using Hours = std::vector<double>;
  const auto steps = [](const std::string& step, const Profile& profile, const char* zone) {
    return hours_of(rows_of("--timeline --step=" + step, profile, zone));
  };
  CHECK(steps("1d", steady_from(midnight, 48), india) == Hours{18.5, 24, 5.5});
  CHECK(steps("1h", steady_from(midnight, 2), india) == Hours{0.5, 1, 0.5});
  CHECK(steps("1d", steady_from(midnight, 72), berlin) == Hours{22, 25, 24, 1});
  CHECK(steps("1h", steady_from(midnight + 23 * kHour, 4), berlin) == Hours{1, 1, 1, 1});
  CHECK_THAT(opreport("--timeline --step=1h", steady_from(midnight + 23 * kHour, 4), berlin),
             Contains("T02:00:00.0+02:00 ") && Contains("T02:00:00.0+01:00 "));
  const WallTime spring = 1'774'656'000 * kSecond;  // 2026-03-28T00:00:00Z
  CHECK(steps("1d", steady_from(spring, 48), berlin) == Hours{23, 23, 2});
  CHECK_THAT(opreport("--timeline --step=1d", steady_from(midnight, 72), berlin),
             Contains("\n2026-10-25T00:00:00") && Contains("\n2026-10-26T00:00:00"));
}

}  // namespace
}  // namespace oprof::test
