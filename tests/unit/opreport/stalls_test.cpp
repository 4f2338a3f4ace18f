#include <nlohmann/json.hpp>

#include "libop/query/long_waits.h"
#include "tests/support/catch.h"
#include "tests/unit/opreport/examples.h"
#include "tests/unit/profiles/profile_builder.h"

namespace oprof::test {
namespace {

using Catch::Contains;
using Frames = std::vector<std::string>;

const Frames kInMutex = {"serve", "update", "/lib/libc.so.6!pthread_mutex_lock",
                         "kallsyms!futex_wait"};
const Frames kInQueue = {"serve", "next_job", "/lib/libc.so.6!pthread_cond_wait",
                         "kallsyms!futex_wait"};
const Frames kInRead = {"serve", "ask", "/lib/libc.so.6!recv", "kallsyms!sock_recvmsg"};
const Frames kInSleep = {"serve", "nap", "/lib/libc.so.6!nanosleep", "kallsyms!hrtimer_nanosleep"};

// Ten seconds of waits, one by one, and summed as they are when loaded.
class Incident {
 public:
  struct Waits {
    std::uint32_t tid;
    Frames stack;
    Nanoseconds each;
    int count = 1;
    const char* waker = "demo:100";
    const char* state = "blocked";
    std::uint32_t pid = 100;
    StackEnd end = StackEnd::kWhole;
  };

  // They follow the thread's last.
  Incident& add(const Waits& waits) {
    for (int i = 0; i < waits.count; ++i) {
      const Nanoseconds end = clocks_[waits.tid] += waits.each;
      builder_.add({.stack = waits.stack,
                    .weight = static_cast<std::uint64_t>(waits.each),
                    .event = event_,
                    .end = waits.end,
                    .pid = waits.pid,
                    .tid = waits.tid,
                    .at = round_down(end - 1, kTick),
                    .subject = waits.state,
                    .peer = waits.waker});
    }
    return *this;
  }

  [[nodiscard]] Profile build() const {
    Profile profile = builder_.build();
    LongWaits long_waits(TimeRange::always());
    CountTable table(profile.tasks, profile.counts);
    for (Count count : std::exchange(profile.counts, {})) {
      count.longest = count.weight;
      const bool runnable = label_value(profile.labels[count.label], kStateKey) == kRunnableState;
      if (count.longest >= kShortestLongWait) long_waits.add(count, runnable);
      count.time = 0;
      table.add(count);
    }
    profile.long_waits = std::move(long_waits).finish();
    return profile;
  }

  [[nodiscard]] nlohmann::json json(const std::string& options = "") const {
    return nlohmann::json::parse(opreport("--wall --format=json " + options, build()));
  }

 private:
  ProfileBuilder builder_;
  EventId event_ = builder_.event({.name = "OFF_CPU", .kind = EventKind::kOffCpu});
  std::map<std::uint32_t, Nanoseconds> clocks_;
};

// Thread 101 is woken by the holder, and passes the lock on.
Incident lock_incident() {
  Incident incident;
  for (std::uint32_t tid = 201; tid <= 230; ++tid)
    incident.add({tid, kInSleep, 5 * kSecond, 2, "[timer]"});
  const char* wakers[] = {"demo:100", "demo:101", "demo:102", "demo:103"};
  for (std::uint32_t tid = 101; tid <= 104; ++tid) {
    incident.add({tid, kInQueue, 100 * kMillisecond, 40})
        .add({tid, kInMutex, 3 * kSecond, 1, wakers[tid - 101]})
        .add({tid, kInQueue, 100 * kMillisecond, 30});
  }
  return incident;
}

TEST_CASE("opreport --wall starts with the stall, its holder and its time") {
  Profile profile = lock_incident().build();
  const StackId holder = profile.counts.front().callers;
  for (Labels& labels : profile.labels) {
    if (label_value(labels, kWakerKey) == "demo:100")
      labels.emplace_back(kWakerStackKey, "", holder);
    if (label_value(labels, kWakerKey).starts_with("demo"))
      labels.emplace_back(kObjectKey, "_ZN2db4lockE");
  }
  CHECK_THAT(opreport("--wall -n", profile),
             Catch::StartsWith("What held threads up, by stack:\n"
                               "    12.000        4        4     3.000  lock     demo: "
                               "pthread_mutex_lock < update < serve [futex_wait]\n"
                               "            on db::lock\n"
                               "            woken by demo:100 (25%), in nanosleep < nap < serve\n"
                               "            woken by demo (75%), which waited here too\n"
                               "\nThe longest single waits, stalls first:\n"
                               "     3.000  2023-11-14T22:13:23.9  2023-11-14T22:13:26.9  lock     "
                               "demo (pid 100, tid 101): ") &&
                 Contains("\n\n    10.000      0.000      0.000     10.000      3.000  demo (pid "
                          "100, tid 101)\n"));
}

TEST_CASE("opreport --wall's rows keep their sum however they are grouped") {
  const Incident incident = lock_incident().add({300, kInMutex, kSecond, 1, "", "blocked", 300});
  const std::string options = GENERATE("", "--merge=tid", "--group-by=comm", "--merge=all");
  const nlohmann::json wall = incident.json(options);
  Nanoseconds all = 0;
  int stalled = 0;
  for (const nlohmann::json& row : wall.at("rows")) {
    all += row.at("weight").get<Nanoseconds>();
    stalled += row.at("stall") == "lock" ? 1 : 0;
  }
  CHECK(all == 341 * kSecond);
  CHECK(stalled == 5);
  const nlohmann::json& first = wall.at("rows").at(0);
  CHECK(first.at("stall") == "lock");
  CHECK(first.at("longest") == 3 * kSecond);
  CHECK(first.at("tid").is_null() == !options.empty());
  CHECK(wall.at("stalls").at(0).at("threads") == (options == "--merge=tid" ? 4 : 5));
}

TEST_CASE("one long read among many is a stall, and the others are not") {
  const nlohmann::json wall = Incident()
                                  .add({101, kInRead, 20 * kMillisecond, 200})
                                  .add({101, kInRead, 2 * kSecond})
                                  .add({101, kInRead, 20 * kMillisecond, 200})
                                  .json();
  REQUIRE(wall.at("rows").size() == 2);
  CHECK(wall["rows"][0].at("stall") == "unusual");
  CHECK(wall["rows"][0].at("weight") == 2 * kSecond);
  CHECK(wall["rows"][0].at("samples") == 1);
  CHECK(wall["rows"][1].at("weight") == 8 * kSecond);
  CHECK(wall["rows"][1].at("samples") == 400);
}

TEST_CASE("a long wait is no stall where it is the thread's habit or choice") {
  Incident incident;
  incident.add({101, kInRead, 3 * kSecond, 3});          // Rarely asked.
  incident.add({102, kInRead, 200 * kMillisecond, 50});  // Steady.
  incident.add({103, kInQueue, 20 * kMillisecond, 200})
      .add({103, kInQueue, 6 * kSecond});  // A lull.
  incident.add({104, kInRead, 20 * kMillisecond, 200}).add({104, kInSleep, 6 * kSecond});
  incident.add({105, kInRead, 20 * kMillisecond, 200})
      .add({105, kInQueue, 6 * kSecond, 1, "[timer]"});
  incident.add({107, kInQueue, 400 * kMillisecond, 2}).add({107, kInQueue, 5 * kSecond});  // Idle.
  CHECK(incident.json().at("stalls").empty());
  incident.add({106, kInRead, 20 * kMillisecond, 200}).add({106, kInQueue, 6 * kSecond});
  CHECK(incident.json().at("stalls").at(0).at("threads") == 1);
}

TEST_CASE("threads in a deadlock are not parked") {
  Incident incident;
  for (std::uint32_t tid = 101; tid <= 108; ++tid)
    incident.add({tid, tid <= 104 ? kInMutex : kInQueue, 10 * kSecond, 1, "", "parked"});
  CHECK_THAT(opreport("--wall", incident.build()),
             Contains("    40.000        4        4    10.000  lock") &&
                 Contains("not woken yet") && Contains("4 threads parked"));
}

TEST_CASE("a wait that lost its callers is not unusual if it is like one that it could be") {
  const auto has_stall = [](const std::string& innermost, Nanoseconds length) {
    Incident incident;
    incident.add({101, kInQueue, 300 * kMillisecond, 10, "[timer]"})
        .add({.tid = 101, .stack = {innermost}, .each = length, .end = StackEnd::kNoUserState});
    return opreport("--wall", incident.build()).find("unusual") != std::string::npos;
  };
  CHECK_FALSE(has_stall("/lib/libc.so.6!pthread_cond_wait", 300 * kMillisecond));
  CHECK(has_stall("/lib/libc.so.6!pthread_cond_wait", 4 * kSecond));
  CHECK(has_stall("/lib/libc.so.6!sem_wait", 300 * kMillisecond));
}

TEST_CASE("opreport --focus applies to the longest waits too") {
  const nlohmann::json waits = lock_incident().json("--focus=nap").at("longest_waits");
  REQUIRE(waits.size() == 1);
  CHECK(waits[0].at("weight") == 5 * kSecond);
}

TEST_CASE("time runnable names who had the CPU") {
  Profile profile = Incident()
                        .add({101, kInRead, 3 * kSecond, 1, "cc1:7", "runnable"})
                        .add({101, kInRead, 3 * kSecond, 1, "cc1:8", "runnable"})
                        .add({101, kInRead, 2 * kSecond, 1, "xz:9", "runnable"})
                        .build();
  for (Labels& labels : profile.labels) {
    if (!labels.empty()) labels.back().key = kCpuHolderKey;
  }
  CHECK_THAT(opreport("--wall", profile),
             Contains("Waiting for a CPU: 8.000 s in all, behind cc1 75%, xz:9 25%\n"));
  CHECK_THAT(opreport("--wall --format=csv", profile), Contains(",cpu,,,xz:9,"));
}

TEST_CASE("a brief stack reaches the program's own code, and a long name keeps its function") {
  Frames stack = {
      "main",
      "_ZN29a_namespace_with_a_long_name_32and_another_that_is_longer_still5TableIiE6insertEi"};
  for (char frame = 'a'; frame <= 'l'; ++frame)
    stack.push_back(std::string("/lib/libx.so!") + frame);
  CHECK_THAT(opreport("--wall", Incident().add({101, stack, kSecond}).build()),
             Contains("l < ... < b < a < ...Table<>::insert < main"));
}

TEST_CASE("an interpreter's unnamed frames give way to the function that waits") {
  const Frames stack = {"lookup", "/lib/libpy.so!_PyObject_MakeTpCall", "/lib/libpy.so!?1",
                        "/lib/libpy.so!acquire_timed", "/lib/libc.so.6!sem_wait"};
  CHECK_THAT(opreport("--wall", Incident().add({101, stack, kSecond}).build()),
             Contains("  sem_wait < acquire_timed < ... < lookup, woken by"));
}

TEST_CASE("a wait that was stored in parts is one long wait") {
  const auto part = [](Nanoseconds at, Nanoseconds length, std::uint64_t samples) {
    return Count{.time = kProfileStart + at,
                 .samples = samples,
                 .longest = static_cast<std::uint64_t>(length)};
  };
  LongWaits waits(TimeRange::always());
  waits.add(part(4 * kSecond, 3 * kSecond, 0), false);
  waits.add(part(8 * kSecond, 7 * kSecond, 0), false);
  const bool ends = GENERATE(false, true);
  if (ends) waits.add(part(9 * kSecond, 8 * kSecond, 1), false);
  const auto found = std::move(waits).finish();
  CHECK(found ==
        std::vector{ends ? part(9 * kSecond, 8 * kSecond, 1) : part(8 * kSecond, 7 * kSecond, 0)});
}

}  // namespace
}  // namespace oprof::test
