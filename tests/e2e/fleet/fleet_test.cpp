// A fleet must answer as the sessions that were shipped to it do. Each check has a database of its
// own in one server, which is $OPROF_TEST_FLEET if that is set.
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "libop/base/text.h"
#include "libop/fleet/clickhouse.h"
#include "libop/store/coarsen.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/shell.h"
#include "tests/support/skip.h"
#include "tests/unit/sessions/session_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;
using nlohmann::json;

// Sessions start at this time after kNoon, so that their day has ended whatever the date is.
constexpr Nanoseconds kStart = -1000 * kDay;

std::string long_ago(Nanoseconds from, Nanoseconds to) {
  return between(kStart + from, kStart + to);
}

const char* given_server() { return std::getenv("OPROF_TEST_FLEET"); }

std::string server_url() {
  if (given_server() != nullptr) return given_server();
  static const TempDir files;
  static std::unique_ptr<Background> server;
  if (!server) {
    files.write(
        "users.d/ann.xml",
        "<yandex><users><ann><password>p a#s's</password><profile>default</profile>"
        "<networks><ip>127.0.0.1</ip></networks><quota>default</quota></ann></users></yandex>");
    server = std::make_unique<Background>(
        fmt::format("exec {} {}", quote(source_path("scripts/clickhouse")), files.path()));
    REQUIRE(eventually([] { return path_exists(files / "url"); }));
  }
  return std::string(trim(read_file(files / "url")));
}

std::string sorted_lines(const std::string& text) {
  std::vector<std::string_view> lines = split(text, '\n');
  std::ranges::sort(lines);
  return join({lines.begin(), lines.end()}, "\n");
}

struct TestFleet {
  TempDir here;
  std::string url = server_url();
  std::string database = "test_" + random_hex(4);

  [[nodiscard]] std::string opship(const std::string& words, const std::string& to = "") const {
    return fmt::format("opship --to={} --database={} {}", to.empty() ? url : to, database, words);
  }
  [[nodiscard]] std::string reading(const std::string& command) const {
    return fmt::format("{} --fleet={} --database={}", command, url, database);
  }
  [[nodiscard]] Outcome type(const std::string& command) const { return run(command, here.path()); }
  std::string output(const std::string& command) const { return output_of(command, here.path()); }
  std::string ship(const std::string& words) const {
    return output(opship("--once " + words) + " 2>&1");
  }
  [[nodiscard]] json report(const std::string& words) const {
    return json::parse(output(reading("opreport --format=json " + words)));
  }
  [[nodiscard]] std::map<std::string, int> samples_by(const std::string& words) const {
    std::map<std::string, int> samples;
    const json all = report("--group-by=" + words);
    for (const json& row : all["rows"]) samples[row["group"]] += row["samples"].get<int>();
    return samples;
  }
  std::string sql(const std::string& statement) const {
    return output(fmt::format("curl --silent --fail --noproxy '*' {} --data-binary {}", url,
                              quote(fmt::format(fmt::runtime(statement), database))));
  }
  void check_same(const std::string& sessions, const std::string& words) const {
    INFO(words);
    const std::string local = output(fmt::format("opreport session:{} {}", sessions, words));
    CHECK(sorted_lines(output(reading("opreport " + words))) == sorted_lines(local));
  }
};

Recording recording_on(const std::string& host) {
  Recording recording = daemon_recording(host);
  recording.expires = false;  // Else it would be late by now.
  return recording;
}

// Commits of 7 s, which straddle minutes, of two programs with stacks of many depths.
void add_commits(SessionBuilder& session, int first, int last, std::uint64_t scale = 1) {
  for (int commit = first; commit < last; ++commit) {
    const Nanoseconds from = kStart + commit * 7 * kSecond + 30 * kMillisecond;
    for (int second = 0; second < 7; ++second) {
      std::vector<std::string> stack(commit == 2 ? 1000 + second : 1 + (commit * 7 + second) % 40,
                                     "descend");
      stack.push_back(fmt::format("leaf{}", second % 3));
      session.add({.at = from + second * kSecond, .stack = stack, .samples = 20 * scale});
      session.add({.at = from + second * kSecond,
                   .program = "/bin/o'; DROP TABLE samples; --",
                   .image = "/lib/libc.so.6",
                   .samples = 3 * scale,
                   .pid = 200,
                   .cpu = 1,
                   .cgroup = "/docker/" + std::string(64, 'c')});
    }
    session.slice.busy_time = session.slice.idle_time = 7 * kSecond;
    if (commit == 3) session.slice.losses = {{LossCause::kRingFull, 5}};
    session.commit(from, from + 7 * kSecond);
  }
}

void write_session(const std::string& directory, const Recording& recording, int first, int last,
                   std::uint64_t scale = 1) {
  SessionBuilder session(directory, recording);
  add_commits(session, first, last, scale);
}

void coarsen(const std::string& directory) {
  coarsen_segments(list_segments(SessionPaths{directory}.current()), {});
}

void check_real_recording(const TestFleet& fleet) {
  const std::string program = build_workload(fleet.here, "shares.c");
  fleet.output(
      fmt::format("operf -g --session-dir=s -e TIMER,OFF_CPU,SYSCALL_TIME "
                  "sh -c 'sleep 0.1; {} 0.4 # hunter2'",
                  program));
  fleet.output("mkdir -p kept/lib && mv shares kept/lib && rm -r s/images");
  fleet.ship("--session-dir=s");
  for (const char* words : {"--format=folded event:TIMER", "--format=folded event:OFF_CPU", "-l",
                            "--syscalls", "--wall", "--timeline --step=0.2s", "--group-by=thread",
                            "-l --image-path=kept --debug-info shares event:TIMER"}) {
    fleet.check_same("./s", words);
  }
  CHECK_THAT(fleet.output(fleet.reading("opannotate --source --assembly -p kept shares")),
             Contains("heavy"));
  CHECK_THAT(fleet.output("opreport --session-dir=s --processes --format=json"),
             Contains("hunter2"));
  CHECK_THAT(fleet.report("--processes").dump(), Contains("sleep") && !Contains("hunter2"));
  CHECK_THAT(fleet.sql("SELECT data FROM {}.origins"), !Contains("hunter2"));
  fleet.ship("--session-dir=s --command-lines --database=" + fleet.database + "_all");
  CHECK_THAT(fleet.output(fleet.reading("opreport --processes --format=json") + "_all"),
             Contains("hunter2"));
}

void check_specifications(const TestFleet& fleet) {
  write_session(fleet.here / "a", recording_on("a"), 0, 20);
  fleet.ship("--session-dir=a");
  for (const std::string& words :
       {std::string("app"), std::string("\"comm:o'*\""), std::string("lib-image:libc*"),
        std::string("image-exclude:app"), std::string("cgroup:docker cpu:1"),
        std::string("tgid:100"), std::string("label:container=cccccccccccc"),
        long_ago(12'300 * kMillisecond, 65 * kSecond)}) {
    fleet.check_same("./a", "-l " + words);
  }
  for (const char* view : {"--format=folded", "--timeline --step=20s", "--group-by=cpu",
                           "--group-by=label:container"}) {
    fleet.check_same("./a", view);
  }
  CHECK_THAT(fleet.type(fleet.reading("opreport comm:none")).err, Contains("hosts: a"));
  if (find_program("optop"))
    CHECK_THAT(fleet.output(fleet.reading("optop --batch -g host")), Contains("leaf2"));
}

void check_hosts(const TestFleet& fleet) {
  write_session(fleet.here / "a", recording_on("a"), 0, 30);
  write_session(fleet.here / "b", recording_on("b"), 0, 30);
  write_session(fleet.here / "c", recording_on("c"), 0, 30, 2);
  write_session(fleet.here / "d", recording_on("d"), 0, 10);
  fleet.ship("--session-dir=a --label=version=41 --label=role=web");
  fleet.ship("--session-dir=b --label=version=41");
  fleet.ship("--session-dir=c --label=version=42 --label=\"role=x') OR 1 --\"");
  fleet.ship("--session-dir=d --host=\"d'\" --label=role=web");
  CHECK_THAT(fleet.ship("--session-dir=a --label=version=43"), Contains("Nothing to send"));
  constexpr int kEach = 7 * 23;
  using Sums = std::map<std::string, int>;
  CHECK(fleet.samples_by("label:version") ==
        Sums{{"41", 60 * kEach}, {"42", 60 * kEach}, {"[none]", 10 * kEach}});
  CHECK(fleet.samples_by("host label:role=web") == Sums{{"a", 30 * kEach}, {"d'", 10 * kEach}});
  CHECK(fleet.samples_by("host \"label:role=x') OR 1 --\"") == Sums{{"c", 60 * kEach}});
  CHECK(fleet.samples_by("host \"host:d'\"") == Sums{{"d'", 10 * kEach}});

  // Two hosts against one that does twice as much.
  CHECK_THAT(fleet.output(fleet.reading("opreport -l { label:version=41 } { label:version=42 }")),
             Contains("+100.0%"));
  CHECK(fleet.report("")["late_hosts"][0]["name"] == "d'");
  CHECK(fleet.report("label:version=41")["late_hosts"].empty());
  const std::string later = long_ago(100 * kSecond, 110 * kSecond);
  CHECK(fleet.report(later)["silent_hosts"] == json{"d'"});
  CHECK_THAT(fleet.type(fleet.reading("opreport --format=folded " + later)).err,
             Contains("1 host is silent"));
}

void check_shared_names(const TestFleet& fleet) {
  const auto ship_boot = [&](const std::string& name, const std::string& boot, int first,
                             int last) {
    Recording recording = recording_on(name);
    recording.host.boot_id = boot;
    write_session(fleet.here / boot, recording, first, last);
    fleet.ship("--session-dir=" + boot);
  };
  // Three boards do the same work as the server. One of them restarts, and one stops for good.
  ship_boot("server", "s", 0, 30);
  ship_boot("board", "a", 0, 30);
  ship_boot("board", "b1", 0, 12);
  ship_boot("board", "b2", 14, 30);
  ship_boot("board", "c", 0, 15);
  CHECK_THAT(fleet.output(fleet.reading("opreport -l { host:server } { host:board }")),
             Contains("+0.0%"));
  CHECK_THAT(fleet.output(fleet.reading("opreport")),
             Contains("Hosts: board, board, board, server\n") && Contains("(3 are board)"));
  const json late = fleet.report("")["late_hosts"];
  REQUIRE(late.size() == 1);
  CHECK(late[0]["name"] == "board");
}

// Two processes' live memory at 1 s, of which one has moved to another caller at 5 s; and waits.
void write_levels(const std::string& directory, const std::string& host) {
  SessionBuilder session(directory, recording_on(host));
  const auto add = [&](const Hits& hits, EventKind kind, const char* name) -> Count& {
    session.add(hits);
    session.slice.counts.back().event = session.names.event({.name = name, .kind = kind});
    return session.slice.counts.back();
  };
  const auto live = [&](Nanoseconds at, std::uint32_t pid, const char* leaf, std::uint64_t bytes) {
    add({.at = kStart + at, .stack = {"main", leaf}, .period = bytes, .pid = pid},
        EventKind::kHeapLive, "HEAP_LIVE");
  };
  live(kSecond, 1, "early", 1000);
  live(kSecond, 2, "steady", 200);
  const Count waker = add({.at = kStart, .stack = {"main", "wake"}}, EventKind::kOffCpu, "OFF_CPU");
  session.slice.counts.back().label = session.names.label(
      {{kObjectKey, "pipe"}, {kWakerStackKey, "", session.names.stack(waker.callers, waker.leaf)}});
  add({.at = kStart, .stack = {"open"}}, EventKind::kIoTime, "IO_TIME").label = session.names.label(
      {{kObjectKey, "/file"},
       {kBorrowedStackKey, "", session.names.stack(waker.callers, waker.leaf)}});
  session.commit(kStart, kStart + 4 * kSecond);
  live(5 * kSecond, 1, "late", 30);
  session.commit(kStart + 4 * kSecond, kStart + 8 * kSecond);
}

void check_levels_and_labels(const TestFleet& fleet) {
  write_levels(fleet.here / "a", "a");
  write_levels(fleet.here / "b", "b");
  fleet.ship("session:./a,./b");
  const std::string live = "--format=folded event:HEAP_LIVE ";
  const auto check = [&] {
    CHECK(sorted_lines(fleet.output(fleet.reading("opreport " + live))) ==
          "\napp;main;late 60\napp;main;steady 400");
    CHECK(fleet.samples_by("label:waker_stack event:OFF_CPU label:object=pipe") ==
          std::map<std::string, int>{{"wake < main", 2}});
    const std::string io = "opreport --format=folded event:IO_TIME";
    CHECK_THAT(fleet.output(fleet.reading(io)), Catch::StartsWith("app;main;wake "));
    CHECK_THAT(fleet.output(fleet.reading(io + " label:object=/file")),
               Catch::StartsWith("app;open"));
  };
  check();
  fleet.check_same("./a,./b", live + long_ago(0, 3 * kSecond));
  fleet.check_same("./a,./b", live + long_ago(3 * kSecond, 7 * kSecond));
  fleet.check_same("./a,./b", "--timeline --step=1s event:HEAP_LIVE");
  fleet.ship("--roll-up=0");
  check();

  // A later recorder knows the process's start less well.
  SessionBuilder later(fleet.here / "a", recording_on("a"));
  later.add({.at = kStart + kMinute, .stack = {"main", "steady"}, .period = 150, .pid = 2});
  later.slice.counts[0].event =
      later.names.event({.name = "HEAP_LIVE", .kind = EventKind::kHeapLive});
  later.slice.tasks[0].process_start += 3 * kMillisecond;
  later.commit(kStart + kMinute, kStart + 2 * kMinute);
  fleet.ship("--session-dir=a");
  CHECK_THAT(fleet.output(fleet.reading("opreport " + live)), Contains("steady 350"));
}

// The selected time starts while the daemon is paused, after one of two processes has ended.
void check_levels_after_a_pause(const TestFleet& fleet) {
  SessionBuilder session(fleet.here / "a", recording_on("a"));
  for (const std::uint32_t pid : {1, 2}) {
    session.add({.at = kStart, .stack = {pid == 1 ? "alive" : "ended"}, .period = 70, .pid = pid});
    Count& count = session.slice.counts.back();
    count.event = session.names.event({.name = "HEAP_LIVE", .kind = EventKind::kHeapLive});
    const WallTime start = session.slice.tasks[count.task].process_start = kNoon + kStart;
    session.slice.processes.push_back(
        {.pid = pid, .start = start, .end = pid == 1 ? 0 : start + kSecond, .name = "app"});
  }
  session.commit(kStart, kStart + 4 * kSecond);
  session.commit(kStart + 6 * kSecond, kStart + 8 * kSecond);
  fleet.ship("--session-dir=a");
  const std::string words = "--format=folded event:HEAP_LIVE " + long_ago(5 * kSecond, kMinute);
  CHECK(fleet.output(fleet.reading("opreport " + words)) == "app;alive 70\n");
  fleet.check_same("./a", words);
}

void check_changed_labels(const TestFleet& fleet) {
  SessionBuilder session(fleet.here / "a", recording_on("a"));
  for (const std::uint32_t version : {1, 2}) {
    const Nanoseconds from = kStart + version * kSecond;
    session.add({.at = from, .pid = version});
    session.slice.tasks.back().process_start = kNoon + from;
    session.slice.processes = {{.pid = version, .start = kNoon + from, .name = "app"}};
    session.commit(from, from + kSecond);
    fleet.ship(fmt::format("--session-dir=a --label=version={}", version));
  }
  CHECK(fleet.report("--processes label:version=2")["rows"].at(0)["pid"] == 2);
}

// One of these ends just past the 4 KiB that the server reads at once.
void check_request_sizes(const TestFleet& fleet) {
  ClickHouse server({.url = fleet.url}, kMinute);
  std::uint64_t sum = 0;
  for (std::size_t length = 3400; length < 3800; ++length) {
    Where where;
    where.add(where.among_texts("'x'", {"x", std::string(length, 'y')}));
    server.select("SELECT 1 WHERE " + where.sql(), where,
                  [&](AnswerRow& row) { sum += row.number(); });
  }
  CHECK(sum == 400);
}

void check_spike_commands(const TestFleet& fleet) {
  SessionBuilder session(fleet.here / "a", recording_on("a"));
  for (Nanoseconds at = 0; at < kMinute; at += kTick) {
    session.add({.at = kStart + at, .samples = 5});
    if (at / kSecond == 30) session.add({.at = kStart + at, .stack = {"burst"}, .samples = 90});
  }
  session.commit(kStart, kStart + kMinute);
  fleet.ship("--session-dir=a");
  CHECK_THAT(fleet.output(fleet.report("--spikes")["rows"].at(0)["command"]), Contains("burst"));
}

// One thread that runs for a quarter of each second, and waits for half of it. Each list of events
// is on for 10 s.
void write_settings(const std::string& directory, const std::string& host,
                    const std::vector<std::vector<std::string>>& settings) {
  SessionBuilder session(directory, recording_on(host));
  session.slice.processes = {{.pid = 100, .start = kNoon + kStart, .name = "app"}};
  Nanoseconds from = kStart;
  for (const std::vector<std::string>& events : settings) {
    for (Nanoseconds at = from; at < from + 10 * kSecond; at += kSecond) {
      for (const std::string& event : events) {
        const bool waits = event == "OFF_CPU";
        session.add({.at = at, .period = waits ? 500'000'000U : 250'000'000U});
        if (!waits) continue;
        session.slice.counts.back().event =
            session.names.event({.name = event, .kind = EventKind::kOffCpu});
      }
    }
    session.slice.events = events;
    session.commit(from, from + 10 * kSecond);
    from += 10 * kSecond;
  }
}

void check_settings(const TestFleet& fleet) {
  const std::vector<std::string> both = {"TIMER", "OFF_CPU"};
  write_settings(fleet.here / "a", "a", {{"TIMER"}, both, {"OFF_CPU"}});
  fleet.ship("--session-dir=a --label=version=1");
  fleet.check_same("./a", "--timeline --step=5s event:OFF_CPU");
  fleet.check_same("./a", "--wall");
  CHECK_THAT(fleet.output(fleet.reading("opreport --wall")),
             Contains(" 10 s recorded") && Contains(" 2.500 ") && Contains(" 5.000 "));

  write_settings(fleet.here / "b", "b", {{"TIMER"}, {"TIMER"}});
  write_settings(fleet.here / "c", "c", {both});
  fleet.ship("--session-dir=b --label=version=1");
  fleet.ship("--session-dir=c --label=version=2");
  const auto check = [&] {
    const json sides = fleet.report("-l event:OFF_CPU { label:version=1 } { label:version=2 }");
    CHECK(sides["rows"][0]["before"] == kSecond / 2);
    CHECK(sides["rows"][0]["after"] == kSecond / 2);
    CHECK_THAT(fleet.output(fleet.reading("opreport -l event:OFF_CPU")),
               Contains("OFF_CPU was off on b"));
    CHECK(fleet.report("--wall")["silent_hosts"].empty());
    std::multiset<Nanoseconds> lives;
    const json processes = fleet.report("--processes");
    INFO(processes.dump(1));
    for (const json& row : processes["rows"]) lives.insert(row["wall"].get<Nanoseconds>());
    CHECK(lives == std::multiset{10 * kSecond, 20 * kSecond, 30 * kSecond});
  };
  check();
  fleet.ship("--roll-up=0");
  check();
  CHECK_THAT(fleet.output(fleet.reading("opreport --wall host:a")),
             Contains(" 2.500 ") && Contains(" 5.000 "));
}

void check_coarsening(const TestFleet& fleet) {
  const std::string directory = fleet.here / "a";
  SessionBuilder session(directory, daemon_recording());
  add_commits(session, 0, 12);
  fleet.ship("--session-dir=a");
  add_commits(session, 12, 30);
  session.seal();
  fleet.output("cp -r a fine");
  coarsen(directory);
  fleet.ship("--session-dir=a");  // The fleet has a part of its second minute.
  fleet.check_same("./fine", "--format=folded");
  CHECK_THAT(fleet.ship("session:./a,./fine"), Contains("Nothing to send"));
  fleet.check_same("./fine", "--format=folded " + long_ago(10 * kSecond, 20 * kSecond));
  fleet.check_same("./a", "--format=folded " + long_ago(70 * kSecond, 80 * kSecond));
}

std::string start_proxy(std::unique_ptr<Background>& proxy, const TestFleet& fleet,
                        const std::string& words) {
  proxy = std::make_unique<Background>(
      fmt::format("exec python3 {} {} {}", quote(source_path("tests/workloads/faulty-proxy.py")),
                  fleet.url, words),
      fleet.here.path());
  REQUIRE(eventually([&] { return proxy->out().ends_with('\n'); }));
  return std::string(trim(proxy->out()));
}

void check_faults(const TestFleet& fleet) {
  {
    SessionBuilder session(fleet.here / "a", recording_on("a"));
    for (int segment = 0; segment < 6; ++segment, session.seal())
      add_commits(session, 3 * segment, 3 * segment + 3);
  }
  std::unique_ptr<Background> proxy;
  const std::string faults = "cut-request,cut-reply,held,held,none,twice,no-reply,none";
  fleet.output(fleet.opship("--once --session-dir=a", start_proxy(proxy, fleet, faults)));
  CHECK_THAT(proxy->out(), Contains("twice\nno-reply\n"));
  CHECK(std::stoi(fleet.sql("SELECT sum(samples) FROM {}.samples WHERE kind = 1")) > 18 * 7 * 23);
  fleet.check_same("./a", "-l");
  fleet.ship("--roll-up=0");
  fleet.check_same("./a", "--format=folded");
  CHECK(std::stoi(fleet.sql("SELECT sum(samples) FROM {}.samples WHERE kind = 1")) == 18 * 7 * 23);
}

void check_following(const TestFleet& fleet) {
  SessionBuilder session(fleet.here / "a", recording_on("a"));
  for (int commit = 0; commit < 3; ++commit) {
    Background opship("exec " + fleet.opship("--session-dir=a --interval=0.1s"), fleet.here.path());
    for (const int half : {2 * commit, 2 * commit + 1}) {
      add_commits(session, half, half + 1);
      const std::string folded =
          sorted_lines(fleet.output("opreport --session-dir=a --format=folded"));
      REQUIRE(eventually([&] {
        return sorted_lines(fleet.type(fleet.reading("opreport --format=folded")).out) == folded;
      }));
    }
    if (commit == 1) session.seal();
    ::kill(opship.pid(), commit == 0 ? SIGTERM : SIGKILL);
    CHECK(opship.wait().status == (commit == 0 ? 0 : 128 + SIGKILL));
  }
}

void check_ageing(const TestFleet& fleet) {
  write_session(fleet.here / "a", recording_on("a"), 0, 20);
  write_session(fleet.here / "b", recording_on("b"), 0, 20);
  const auto rows = [&] { return std::stoi(fleet.sql("SELECT count() FROM {}.samples")); };
  fleet.ship("--session-dir=a");
  const int fine = rows();
  CHECK_THAT(fleet.ship("--roll-up=100y --max-age=100y"), Catch::Equals(""));
  CHECK_THAT(fleet.ship("--roll-up=0"), Contains("Rolled up"));
  CHECK(rows() < fine * 2 / 3);
  fleet.check_same("./a", "--format=folded");
  CHECK_THAT(fleet.output(fleet.reading("opreport " + long_ago(kSecond, 2 * kSecond))),
             Contains("2 min 20 s recorded in steps of up to 1 h"));
  CHECK_THAT(fleet.type(fleet.reading("opreport cpu:1")).err, Contains("rolled up"));
  CHECK_THAT(fleet.ship("--session-dir=a"), Contains("Nothing to send"));

  // A roll-up that was killed, and a host that comes late.
  fleet.sql(fmt::format("INSERT INTO {{}}.upkeep VALUES ({}, 0, {})", (kNoon + kStart) / kDay,
                        wall_now()));
  fleet.ship("--session-dir=b");
  fleet.check_same("./a,./b", "--format=folded");
  fleet.ship("--roll-up=0");
  fleet.check_same("./a,./b", "--format=folded");

  CHECK_THAT(fleet.ship("--max-age=1d"), Contains("Removed"));
  CHECK_THAT(fleet.ship("--session-dir=a"), Contains("keeps nothing from before"));
  CHECK(rows() == 0);
}

void check_migrations(const TestFleet& fleet) {
  write_session(fleet.here / "a", recording_on("a"), 0, 1);
  CHECK_THAT(fleet.type(fleet.reading("opreport")).err, Contains("send samples with opship"));
  fleet.ship("--session-dir=a");
  fleet.sql("DROP TABLE {}.samples");
  fleet.sql("TRUNCATE TABLE {}.migrations");
  fleet.sql("INSERT INTO {}.migrations VALUES (4, '')");
  fleet.ship("--session-dir=a");
  fleet.check_same("./a", "-l");
  fleet.sql("INSERT INTO {}.migrations VALUES (1000, '')");
  CHECK_THAT(fleet.type(fleet.opship("--session-dir=a")).err, Contains("upgrade oprof"));
  CHECK_THAT(fleet.type(fleet.reading("opreport")).err, Contains("upgrade oprof"));
}

void check_access(const TestFleet& fleet) {
  write_session(fleet.here / "a", recording_on("a"), 0, 1);
  fleet.output(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
      "-addext subjectAltName=IP:127.0.0.1 -keyout key -out ca.pem && cat key ca.pem >both.pem");
  std::unique_ptr<Background> proxy;
  const std::string secure = start_proxy(proxy, fleet, "none both.pem");
  const auto refusal = [&](const std::string& words, const std::string& to) {
    const Outcome outcome = fleet.type(fleet.opship("--once --session-dir=a " + words, to));
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.err, !Contains("hunter2"));
    return outcome.err;
  };
  CHECK_THAT(refusal("", secure), Contains("--ca-file"));
  CHECK_THAT(refusal("", "http://ann:hunter2@127.0.0.1:1"), Contains("--credentials"));
  fleet.here.write("wrong", "USER=ann\nPASSWORD=hunter2\n");
  fleet.here.write("other", "ann:hunter2\n");
  fleet.here.write("right", "\xef\xbb\xbfuser = ann\r\npassword = \"p a#s's\"\r\n");
  CHECK_THAT(refusal("--ca-file=ca.pem --credentials=wrong", secure), Contains("--credentials"));
  CHECK_THAT(refusal("--credentials=other", secure), Contains("PASSWORD="));
  fleet.output(fleet.opship("--once --session-dir=a --ca-file=ca.pem --credentials=right", secure));
  fleet.check_same("./a", "-l");
}

void check_serving(const TestFleet& fleet) {
  write_session(fleet.here / "a", recording_on("alpha"), 0, 3);
  write_session(fleet.here / "b", recording_on("beta"), 0, 3, 2);
  fleet.ship("--session-dir=a --label=role=web");
  const Background served("exec " + fleet.reading("opserve"));
  REQUIRE(eventually([&] { return served.out().ends_with('\n'); }));
  const std::string address(trim(served.out()));
  const auto ask = [&](const std::string& words) {
    return json::parse(fleet.output(fmt::format(
        "curl -q --noproxy '*' -sSfG --oauth2-bearer {} --data-urlencode {} {}/api/v1/report",
        address.substr(address.find('=') + 1), quote("q=" + words),
        address.substr(0, address.find("/?")))));
  };
  CHECK(ask("-l label:role=web") == fleet.report("-l label:role=web"));
  fleet.ship("--session-dir=b --label=role=db");
  for (const char* words : {"--group-by=host", "-l { label:role=web } { label:role=db }"}) {
    INFO(words);
    CHECK(ask(words) == fleet.report(words));
  }
  CHECK(ask("--group-by=host")["rows"].size() == 2);
}

TEST_CASE("a fleet answers as its sessions do") {
  SKIP_UNLESS(given_server() != nullptr || path_exists("/usr/sbin/clickhouse-server"),
              "clickhouse-server is not installed");
  const TestFleet fleet;
  SECTION("for a real recording whose binaries are gone") {
    NEEDS_ROOT();
    check_real_recording(fleet);
  }
  SECTION("under any specification") { check_specifications(fleet); }
  SECTION("for hosts, by their labels, and says which are missing") { check_hosts(fleet); }
  SECTION("for machines that share a name") { check_shared_names(fleet); }
  SECTION("for levels, and labels that are stacks") { check_levels_and_labels(fleet); }
  SECTION("for levels after a pause") { check_levels_after_a_pause(fleet); }
  SECTION("for processes, after a host's labels have changed") { check_changed_labels(fleet); }
  SECTION("whatever the size of a request") { check_request_sizes(fleet); }
  SECTION("with the commands that it suggests") { check_spike_commands(fleet); }
  SECTION("when events were off on some hosts, or for a time") { check_settings(fleet); }
  SECTION("when a history is made coarser between two runs") { check_coarsening(fleet); }
  SECTION("when requests are cut off, late or repeated") { check_faults(fleet); }
  SECTION("while opship follows, and is killed") { check_following(fleet); }
  SECTION("after a roll-up, until it expires") { check_ageing(fleet); }
  SECTION("through opserve") {
    NEEDS_PROGRAM("opserve");
    check_serving(fleet);
  }
  SECTION("after a migration") { check_migrations(fleet); }
  SECTION("over TLS, with a password") {
    if (given_server() == nullptr) check_access(fleet);
  }
}

}  // namespace
}  // namespace oprof::test
