// The heap, resident memory and tunables in every report, from sessions with known contents.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "libop/base/text.h"
#include "libop/store/retention.h"
#include "libop/store/segment_file.h"
#include "tests/e2e/support/sessions.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;

constexpr std::uint64_t kMega = 1 << 20;
using HeldBytes = std::map<std::string, std::uint64_t>;  // By caller.

class HeapBuilder : public SessionBuilder {
 public:
  using SessionBuilder::SessionBuilder;

  // Callers whose names start with "lib" are a library's, and with "lost" are unsure.
  void add_heap(EventKind kind, Nanoseconds at, std::uint32_t pid, const HeldBytes& held) {
    const char* name = kind == EventKind::kHeapLive   ? "HEAP_LIVE"
                       : kind == EventKind::kHeapPeak ? "HEAP_PEAK"
                                                      : "HEAP_ALLOCATED";
    for (const auto& [caller, bytes] : held) {
      add({.at = at,
           .image = caller.starts_with("lib") ? "/lib/libz.so" : "/bin/app",
           .stack = {"main", caller},
           .pid = pid});
      const auto& leaf = caller;
      Count count = std::ranges::max(slice.counts, {}, [&](const Count& it) {
        const Catalog& known = names.catalog();
        return known.symbols[known.locations[it.leaf].symbol].name == leaf &&
               it.time == kNoon + at && slice.tasks[it.task].pid == pid;
      });
      count.event =
          names.event({.name = name, .kind = kind, .count = sample_bytes, .stack_depth = 64});
      count.label = caller.starts_with("lost") ? names.label({{kUnsureKey}}) : kNoLabel;
      count.samples = (bytes + 1023) / 1024;
      count.weight = bytes;
      slice.counts.push_back(count);
    }
  }
  void live(Nanoseconds at, std::uint32_t pid, const HeldBytes& held) {
    add_heap(EventKind::kHeapLive, at, pid, held);
  }

  std::uint64_t sample_bytes = 1;
};

// Process 100 changes twice and then rests, 200 ends at 10 s, and 300 frees all.
void write_heap_history(const TestSession& session) {
  HeapBuilder builder(session.path());
  builder.add_heap(EventKind::kHeapAllocated, 0, 100, {{"table", 9000}});
  builder.live(0, 100, {{"table", 1000}, {"libbuffer", 500}});
  builder.live(0, 200, {{"table", 30}});
  builder.live(0, 300, {{"brief", 7}});
  builder.commit(0, 20 * kSecond);
  builder.slice.processes = {{.pid = 200, .start = kNoon, .end = kNoon + 10 * kSecond}};
  builder.live(70 * kSecond, 100, {{"table", 2000}});
  builder.add_heap(EventKind::kHeapPeak, 65 * kSecond, 100, {{"table", 2000}, {"scratch", 6000}});
  builder.live(70 * kSecond, 300, {{"brief", 0}});
  builder.commit(20 * kSecond, 2 * kMinute);
  builder.add({.at = 150 * kSecond});
  builder.commit(2 * kMinute, 3 * kMinute);
  builder.seal();
}

void make_coarse(const TestSession& session) {
  keep_house(session.path(), {}, kNoon + 3 * kHour, {});
  REQUIRE(list_segments(SessionPaths{session.path()}.current()).at(0).stage == Stage::kCoarse);
}

std::vector<std::uint64_t> field_of(const nlohmann::json& report, const char* name) {
  std::vector<std::uint64_t> values;
  for (const auto& row : report["rows"]) values.push_back(row[name]);
  return values;
}

TEST_CASE("a level holds until the next reading or its process's end, in reports and archives") {
  const TestSession session;
  write_heap_history(session);
  if (GENERATE(false, true)) make_coarse(session);
  const auto live = [&](const std::string& words) {
    return session.folded("event:HEAP_LIVE " + words).total();
  };
  CHECK(live("") == 2030);
  CHECK(live(between(0, kMinute)) == 1537);
  CHECK(live(between(2 * kMinute, 3 * kMinute)) == 2000);
  CHECK(live("tgid:300") == 0);
  CHECK(session.folded("event:HEAP_PEAK " + between(2 * kMinute, kHour)).self("scratch") == 6000);

  const nlohmann::json timeline = session.json("--timeline --step=1m event:HEAP_LIVE");
  CHECK(field_of(timeline, "weight") == std::vector<std::uint64_t>{1537, 2000, 2000});
  CHECK(timeline["columns"][0]["weight"] == 2030);
  CHECK(field_of(session.json("--timeline --step=1m --focus=libbuffer event:HEAP_LIVE"),
                 "weight") == std::vector<std::uint64_t>{500, 0, 0});

  const TempDir archives;
  const auto archived = [&](const std::string& name, const std::string& words) {
    output_of(session.command("oparchive", fmt::format("-o {} {}", archives / name, words)));
    return Folded(output_of("opreport --format=folded event:HEAP_LIVE archive:" + archives / name));
  };
  CHECK(archived("late", between(2 * kMinute, 3 * kMinute)).total() == 2000);
  CHECK(archived("library", "lib-image:/lib/libz.so").total() == 0);
}

TEST_CASE("every view can say that nothing is live") {
  const TestSession session;
  write_heap_history(session);
  for (const char* view : {"", "-l", "-d", "-c", "--lines", "--tree", "--timeline", "--spikes",
                           "--quality", "--leaks", "--xml", "--format=csv", "--format=pprof",
                           "--format=callgrind", "--format=massif", "--format=html"}) {
    const Outcome report =
        run(session.command("opreport", fmt::format("event:HEAP_LIVE tgid:300 {}", view)));
    CAPTURE(view, report.err);
    CHECK(report.status == 0);
  }
}

TEST_CASE("a gate judges the bytes that are live, with the noise of their sampling") {
  const auto gate = [](std::uint64_t sample_bytes, const HeldBytes& before, const HeldBytes& after,
                       const std::string& options = "--fail-above=1") {
    const TestSession session;
    HeapBuilder builder(session.path());
    builder.sample_bytes = sample_bytes;
    builder.live(0, 100, before);
    builder.live(kSecond, 100, after);
    builder.commit(0, 10 * kSecond);
    return run(
        session.command("opreport", fmt::format("{} event:HEAP_LIVE {{ {} }} {{ {} }}", options,
                                                between(0, kSecond), between(kSecond, kMinute))));
  };
  CHECK(gate(1, {{"table", 100 * kMega}}, {{"table", 100 * kMega}}).status == 0);
  CHECK(gate(1, {{"table", 100 * kMega}}, {{"table", 105 * kMega}}).status == 3);
  CHECK(gate(kMega / 2, {{"table", 100 * kMega}}, {{"table", 105 * kMega}}).status == 0);
  CHECK(gate(kMega / 2, {{"table", 100 * kMega}}, {{"table", 150 * kMega}}).status == 3);
  CHECK(gate(1, {{"table", 0}}, {{"table", 64}}).status == 3);
  CHECK(gate(1, {{"table", 64}}, {{"table", 0}}).status == 0);
  CHECK_THAT(gate(1, {{"table", 64}}, {{"lost", 640}}).err,
             Contains("cannot judge") && Contains("unsure"));
  CHECK(gate(kMega / 2, {{"table", 1000}}, {{"table", 3000}}, "--format=folded").out ==
        "app;main;table 1000 3000\n");
  CHECK(gate(1, {{"table", 0}}, {{"table", 64}}, "--format=folded").out == "app;main;table 0 64\n");
}

TEST_CASE("a leak is told from a cache, from churn and from lost frees") {
  const bool sampled = GENERATE(false, true);
  const TestSession session;
  HeapBuilder builder(session.path());
  builder.sample_bytes = sampled ? kMega / 2 : 1;
  std::mt19937 random(7);
  std::uint64_t leaked = 0;
  for (std::uint64_t second = 0; second < 60; ++second) {
    leaked += sampled ? random() % 5 * kMega / 2 : kMega;
    const double filled = 1 - std::exp(-static_cast<double>(second) / 15);
    builder.live(static_cast<Nanoseconds>(second) * kSecond, 100,
                 {{"leaks", leaked},
                  {"leaks_faster", 3 * second * kMega + second % 3 * kMega},
                  {"leaks_after_warming", second == 0 ? 0 : 900 * kMega + second * kMega / 4},
                  {"fills", std::min<std::uint64_t>(second, 35) * 20 * kMega},
                  {"fills_slowly", static_cast<std::uint64_t>(filled * 500 * kMega)},
                  {"churns", (second % 10 + 1) * 50 * kMega},
                  {"lost", second * 9 * kMega}});
  }
  builder.commit(0, kMinute);

  const nlohmann::json rows = session.json("--leaks")["rows"];
  std::vector<std::string> verdicts;
  for (const auto& row : rows) {
    verdicts.push_back(
        fmt::format("{} {}", row["symbol"].get<std::string>(), row["verdict"].get<std::string>()));
  }
  CHECK(verdicts == std::vector<std::string>{"leaks_faster leak", "leaks leak",
                                             "leaks_after_warming leak", "lost unsure",
                                             "fills cache", "fills_slowly cache", "churns steady"});
  CHECK(rows[0]["bytes_per_second"].get<double>() == Approx(3 * kMega).epsilon(0.1));
  CHECK(rows[1]["weight"] == leaked);
  CHECK_THAT(session.report("-l event:HEAP_LIVE"), Contains("531.0 MiB of HEAP_LIVE is unsure"));
  CHECK(session.folded("event:HEAP_LIVE").self("[unsure]") == 531 * kMega);
}

TEST_CASE("ms_print reads the live heap, with its peak") {
  NEEDS_PROGRAM("ms_print");
  const TestSession session;
  write_heap_history(session);
  const TempDir files;
  CHECK(session.report("-o " + files / "massif.out.1").empty());
  const std::string text = output_of("ms_print " + files / "massif.out.1");
  CHECK_THAT(text, Contains("(peak)") && Contains("(8,007B)") && Contains("(6,000B)") &&
                       Contains("scratch") && Contains("(500B)") && Contains("main"));
  CHECK_THAT(run(session.command("opreport", "--format=massif event:TIMER")).err,
             Contains("operf --heap"));
}

TEST_CASE("pprof has the four usual types of a heap") {
  NEEDS_PROGRAM("go");
  const TestSession session;
  write_heap_history(session);
  const TempDir files;
  CHECK(session.report("-o " + files / "heap.pb.gz").empty());
  for (const auto& [type, total] :
       std::map<std::string, std::string>{{"alloc_space -unit=B", "9000B"},
                                          {"alloc_objects", "9"},
                                          {"inuse_space -unit=B", "2030B"},
                                          {"inuse_objects", "3"}}) {
    CHECK_THAT(output_of(fmt::format("go tool pprof -top -sample_index={} heap.pb.gz", type),
                         files.path()),
               Contains(fmt::format("of {} total", total)));
  }
}

// Over 5 minutes in two segments: "grower" jumps at 130 s, "hog" is killed at 200 s, and
// vm.swappiness changes at 250 s.
void write_machine_history(const TestSession& session) {
  SessionBuilder builder(session.path());
  const auto reading = [](Nanoseconds seconds, std::uint64_t resident, std::uint64_t swapped = 0) {
    return MemoryReading{kNoon + seconds * kSecond, resident * kMega, swapped * kMega,
                         resident * kMega};
  };
  const auto process = [](std::uint32_t pid, const std::string& name,
                          std::vector<MemoryReading> readings) {
    return ProcessMemory{
        0, pid, kNoon - kHour, name, "/bin/" + name, "/" + name + ".service", std::move(readings)};
  };
  for (const Nanoseconds from : {Nanoseconds{0}, 2 * kMinute}) {
    builder.slice.tunables = {{0, kNoon, "vm.swappiness", "60"}, {0, kNoon, "kernel.x", "a b"}};
    builder.slice.memory = {process(1, "big", {reading(0, 900)}),
                            process(2, "grower", {reading(0, 10)})};
    for (Nanoseconds at = 0; at < 2 * kMinute; at += kSecond) builder.add({.at = from + at});
    builder.commit(from, from + 2 * kMinute);
    if (from == 0) builder.seal();
  }
  builder.slice.memory = {
      process(2, "grower",
              {reading(129, 10), reading(130, 500), reading(131, 210), reading(260, 110, 100)}),
      process(3, "hog", {})};
  builder.slice.memory[1].end = builder.slice.memory[1].oom_killed = kNoon + 200 * kSecond;
  builder.slice.tunables = {{0, kNoon + 250 * kSecond, "vm.swappiness", "10"}};
  builder.commit(4 * kMinute, 5 * kMinute);
  builder.seal();
}

TEST_CASE("resident memory tells who grew and when, also when it is old or archived") {
  const TestSession session;
  write_machine_history(session);
  const bool coarse = GENERATE(false, true);
  if (coarse) make_coarse(session);
  const nlohmann::json rows = session.json("--memory")["rows"];
  REQUIRE(rows.size() == 3);
  CHECK((rows[0]["name"] == "hog" && rows[0]["oom_killed"] == true && rows[0]["peak"].is_null()));
  CHECK(rows[1]["growth"] == 200 * kMega);
  CHECK(rows[1]["peak"] == 500 * kMega);
  CHECK(rows[1]["swapped"] == 100 * kMega);
  CHECK(rows[1]["rise_begin"] == kNoon / kSecond + (coarse ? 11 : 129));
  CHECK(rows[1]["rise_end"] == kNoon / kSecond + (coarse ? 131 : 130));
  CHECK(field_of(session.json("--memory " + between(4 * kMinute, kHour)), "growth") ==
        std::vector<std::uint64_t>{0, 0});
  CHECK(field_of(session.json("--memory --step=1m cgroup:grower"), "resident") ==
        std::vector{10 * kMega, 10 * kMega, 210 * kMega, 210 * kMega, 110 * kMega});
  CHECK(run(session.command("opreport", "--memory comm:nobody")).status != 0);
  CHECK(session.report("--memory --step=1m --format=csv -t 100 comm:big") ==
        "pid,name,program,cgroup,host,time,resident,swapped,peak\n");

  const TempDir archives;
  output_of(session.command("oparchive", fmt::format("-o {} /bin/app /bin/big {}", archives / "a",
                                                     between(kMinute, 2 * kMinute))));
  const std::string archived = output_of("opreport --memory archive:" + archives / "a");
  CHECK_THAT(archived, Contains("900.0 MiB") && !Contains("grower"));
  CHECK_THAT(output_of("opreport --tunables archive:" + archives / "a"), !Contains("Change:"));

  std::map<std::string, double> begins;
  const nlohmann::json spikes = session.json("--spikes");
  for (const auto& row : spikes["rows"]) begins[row["kind"]] = row["begin"];
  constexpr std::int64_t kNoonSeconds = kNoon / kSecond;
  CHECK(begins.at("oom_kill") == kNoonSeconds + 200);
  CHECK(begins.at("memory") == rows[1]["rise_begin"]);
  CHECK(begins.at("tunable") == kNoonSeconds + 250);
}

TEST_CASE("a process that has yet to be read is not said to hold nothing") {
  const TestSession session;
  SessionBuilder builder(session.path());
  builder.add({});
  builder.slice.memory = {
      {0, 1, kNoon, "late", "/bin/late", "/", {{kNoon}, {kNoon + 150 * kSecond, kMega, 0, kMega}}}};
  builder.commit(0, 4 * kMinute);
  builder.seal();
  CHECK(field_of(session.json("--memory --step=1m"), "resident") == std::vector{kMega, kMega});
  CHECK(field_of(session.json("--memory"), "growth") == std::vector{kMega});
  CHECK_THAT(run(session.command("opreport", "--memory " + between(0, kMinute))).err,
             Contains("no process's memory was read"));
}

TEST_CASE("an archive of a library has the resident memory of only those that used it") {
  const TestSession session;
  SessionBuilder builder(session.path());
  builder.add({.program = "/bin/user", .image = "/lib/libz.so", .pid = 1});
  builder.add({.program = "/bin/bystander", .pid = 2});
  for (const Task& task : builder.slice.tasks) {
    const std::string name = task.pid == 1 ? "user" : "bystander";
    builder.slice.processes.push_back({.pid = task.pid, .start = task.process_start, .name = name});
    builder.slice.memory.push_back(
        {0, task.pid, task.process_start, name, "/bin/" + name, "/", {{kNoon, kMega, 0, kMega}}});
  }
  builder.commit(0, kMinute);
  builder.seal();
  REQUIRE_THAT(session.report("--memory"), Contains("bystander"));

  const TempDir archives;
  output_of(session.command("oparchive", "-o " + archives / "a" + " lib-image:libz.so"));
  CHECK_THAT(output_of("opreport --memory archive:" + archives / "a"),
             Contains("user") && !Contains("bystander"));
}

TEST_CASE("a change of a tunable shows where it happened, and between two profiles") {
  const TestSession session;
  write_machine_history(session);
  if (GENERATE(false, true)) make_coarse(session);
  const std::string change = "vm.swappiness changed from 60 to 10";
  CHECK(session.report("--tunables --format=csv") ==
        fmt::format("name,value,changed_at,previous_value,host\nkernel.x,a b,,,alpha\n"
                    "vm.swappiness,10,{},60,alpha\n",
                    kNoon / kSecond + 250));
  CHECK(session.json("--tunables " + between(kMinute, 2 * kMinute))["rows"][1]["value"] == "60");
  CHECK_THAT(session.report("--timeline"), Contains(change));
  CHECK_THAT(session.report("--spikes"), Contains(change));
  const nlohmann::json steps = session.json("--timeline --step=1m")["rows"];
  CHECK((steps[3]["tunables"].is_null() && steps[4]["tunables"] == change));

  const std::string sides =
      fmt::format("{{ {} }} {{ {} }}", between(0, kMinute), between(3 * kMinute, kHour));
  const std::string difference = "vm.swappiness is 10, and was 60 in the baseline\n";
  CHECK_THAT(session.report(sides), Contains(difference));
  CHECK(session.report("--tunables " + sides) == difference);
  CHECK(session.json(sides)["tunables"] ==
        nlohmann::json::parse(R"([{"name":"vm.swappiness","value":"10","baseline_value":"60"}])"));
}

}  // namespace
}  // namespace oprof::test
