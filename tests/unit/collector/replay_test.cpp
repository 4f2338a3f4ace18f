#include "daemon/collector/replay.h"

#include <fmt/format.h>
#include <rapidcheck.h>

#include <atomic>
#include <map>
#include <thread>

#include "daemon/collector/collector.h"
#include "daemon/rings/records.h"
#include "events/open.h"
#include "libop/base/files.h"
#include "libop/query/read_options.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/collector/record_builder.h"

namespace oprof::test {
namespace {

constexpr WallTime kRecordedAt = 1'700'000'000 * kSecond;

Profile load_all(const TempDir& session, const std::vector<std::string>& words = {}) {
  return open_profiles(parse_specification(words),
                       {.directory = {session.path()}, .ask_for_dump = false, .quiet = true})
      .load(Detail::everything());
}

Profile replay_records(const std::vector<Words>& records, unsigned workers = 0) {
  const TempDir session;
  Replay replay({.events = {{.event = {.name = "TIMER", .count = 1000}, .attr = flat_attr()}},
                 .session_directory = session.path(),
                 .profile_directory = SessionPaths{session.path()}.current(),
                 .keep_images = false,
                 .clock_offset = kRecordedAt,
                 .workers = workers});
  for (const Words& record : records) replay.add(bytes_in(record));
  replay.finish();
  return load_all(session);
}

using Tally = std::map<std::string, std::uint64_t>;

Tally samples_by_image(const Profile& profile) {
  Tally tally;
  for (const Count& count : profile.counts) {
    tally[profile.image_at(count.leaf).path] += count.samples;
  }
  return tally;
}

std::uint64_t samples_in(const Profile& profile) {
  std::uint64_t samples = 0;
  for (const Count& count : profile.counts) samples += count.samples;
  return samples;
}

TEST_CASE("a sample belongs to the image mapped when it was taken, whichever ring is read first") {
  const Profile profile = replay_records({
      sample_record(5, 7, 0x4010),
      sample_record(20, 7, 0x4010),
      sample_record(21, 7, 0x4010),
      sample_record(40, 7, 0x4010),
      sample_record(60, 7, 0x4010),
      exec_record(50, 7, "next"),
      mmap_record(30, 7, 0x4000, "/gone/new.so", 2),
      mmap_record(10, 7, 0x4000, "/gone/old.so", 1),
      mmap_record(2, 7, 0x9000, "/gone/program", 3),
  });
  CHECK(samples_by_image(profile) ==
        Tally{{"/gone/old.so", 2}, {"/gone/new.so", 1}, {"[unknown]", 2}});
}

TEST_CASE("a short process keeps its libraries if it, or a child that outlives it, is sampled") {
  const auto life = [](std::uint32_t type, std::uint64_t time, std::uint32_t pid,
                       std::uint32_t parent) {
    return side_record(type, 0, time, {halves(pid, parent), halves(pid, parent), time});
  };
  const bool by_child = GENERATE(false, true);
  const Profile profile = replay_records({
      life(PERF_RECORD_FORK, 1, 7, 6),
      exec_record(2, 7, "short"),
      mmap_record(3, 7, 0x9000, "/gone/program", 1),
      mmap_record(4, 7, 0x4000, "/gone/library", 2),
      by_child ? life(PERF_RECORD_FORK, 5, 8, 7) : sample_record(5, 7, 0x4010),
      life(PERF_RECORD_EXIT, 6, 7, 6),
      by_child ? sample_record(7, 8, 0x4010) : exec_record(7, 8, "other"),
  });
  CHECK(samples_by_image(profile) == Tally{{"/gone/library", 1}});
}

TEST_CASE("a process with no sample has the same record as one with a sample") {
  std::vector<Words> records = {exec_record(kMicrosecond, 6, "shell")};
  std::vector<Process> expected;
  for (std::uint32_t pid = 7; pid < 11; ++pid) {
    const std::uint64_t start = pid * kMillisecond;
    const Words ids = {halves(pid, 6), halves(pid, 6), 0};
    const bool execs = pid % 2 == 0;
    records.push_back(side_record(PERF_RECORD_FORK, 0, start, ids));
    if (execs) records.push_back(exec_record(start + 1, pid, "child"));
    if (pid > 8) records.push_back(sample_record(start + 2, pid, 0x4010));
    records.push_back(side_record(PERF_RECORD_EXIT, 0, start + 5 * kMicrosecond, ids));
    const WallTime began = kRecordedAt + pid * kMillisecond;
    expected.push_back({0, pid, began, 6, began + 5 * kMicrosecond, -1, execs ? "child" : "shell"});
  }
  records.push_back(sample_record(kSecond, 6, 0x4010));
  std::vector<Process> children = replay_records(records).processes;
  std::erase_if(children, [](const Process& process) { return process.pid == 6; });
  CHECK(children == expected);
}

// A process with a thread is followed in full, and that is the truth for one without.
TEST_CASE("whenever a short process is sampled, it comes out as one that is followed in full") {
  CHECK(rc::check([](const std::vector<std::uint8_t>& sampled_after) {
    const auto replay = [&](bool with_threads) {
      std::vector<Words> records = {exec_record(1, 6, "shell"),
                                    mmap_record(2, 6, 0x4000, "/gone/shell", 1)};
      for (std::uint32_t child = 0; child < sampled_after.size(); ++child) {
        const std::uint32_t pid = 7 + child;
        const auto at = [&](std::uint64_t step) { return (pid * 20 + step) * kMicrosecond; };
        const Words ids = {halves(pid, 6), halves(pid, 6), 0};
        const Words thread = {halves(pid, pid), halves(pid + 1000, pid), 0};
        records.push_back(side_record(PERF_RECORD_FORK, 0, at(0), ids));
        if (with_threads) {
          records.push_back(side_record(PERF_RECORD_FORK, 0, at(0) + 1, thread));
          records.push_back(side_record(PERF_RECORD_EXIT, 0, at(0) + 2, thread));
        }
        records.push_back(exec_record(at(2), pid, "child"));
        records.push_back(mmap_record(at(4), pid, 0x9000, "/gone/program", 2));
        records.push_back(mmap_record(at(6), pid, 0x4000, "/gone/library", 3));
        records.push_back(side_record(PERF_RECORD_EXIT, 0, at(8), ids));
        for (unsigned step = 0; step < 6; ++step) {
          if ((sampled_after[child] >> step & 1) == 0) continue;
          records.push_back(sample_record(at(2 * step + 1), step == 5 ? kNoTask : pid, 0x4010));
        }
      }
      records.push_back(sample_record(kSecond, 6, 0x4010));
      const Profile profile = replay_records(records);
      Tally tally;
      for (const Count& count : profile.counts) {
        const Task& task = profile.tasks[count.task];
        tally[fmt::format("{} {} {} {} {}", task.pid, task.process_start,
                          profile.strings[task.comm], profile.images[task.application].path,
                          profile.image_at(count.leaf).path)] += count.samples;
      }
      return std::pair(tally, profile.processes);
    };
    RC_ASSERT(replay(false) == replay(true));
  }));
}

TEST_CASE("a count keeps its tick, its CPU and its summed periods") {
  const Profile profile = replay_records({
      mmap_record(1, 7, 0x4000, "/gone/program", 1),
      sample_record(10 * kMillisecond, 7, 0x4010, 3, 100),
      sample_record(20 * kMillisecond, 7, 0x4010, 3, 400),
      sample_record(250 * kMillisecond, 7, 0x4010, 1, 900),
  });
  REQUIRE(profile.counts.size() == 2);
  for (const Count& count : profile.counts) {
    const bool early = count.cpu == 3;
    CHECK(count.time == kRecordedAt + (early ? 0 : 2 * kTick));
    CHECK(count.samples == (early ? 2 : 1));
    CHECK(count.weight == (early ? 500 : 900));
  }
}

TEST_CASE("dropped, throttled and damaged samples are each counted by their cause") {
  const Profile profile = replay_records({
      sample_record(1, 7, 0x4010),
      side_record(PERF_RECORD_LOST, 0, 2, {1, 25}),
      side_record(PERF_RECORD_THROTTLE, 0, kMillisecond, {0, 1, 1}),
      side_record(PERF_RECORD_UNTHROTTLE, 0, 2 * kMillisecond, {0, 1, 1}),
      make_record(PERF_RECORD_SAMPLE, 0, {1, 0x4010, halves(7, 7), 3}),
  });
  CHECK_THAT(profile.losses, Catch::UnorderedEquals(std::vector<Loss>{{LossCause::kRingFull, 25},
                                                                      {LossCause::kThrottled, 100},
                                                                      {LossCause::kMalformed, 1}}));
}

TEST_CASE("the time that a counter was throttled is made up in the weights") {
  // A steady thread that is sampled every 5 us, but only in the first half of each 2 ms tick.
  std::vector<Words> records;
  for (std::uint64_t tick = kSecond; tick < kSecond + 40 * kMillisecond; tick += 2 * kMillisecond) {
    records.push_back(side_record(PERF_RECORD_UNTHROTTLE, 0, tick, {0, 1, 1}));
    records.push_back(sample_record(tick + 1, 8, 0x4010, 0, 0));  // Another thread comes between.
    for (std::uint64_t i = 1; i <= 200; ++i) {
      const std::uint64_t time = tick + i * 5 * kMicrosecond;
      if (i == 200) records.push_back(side_record(PERF_RECORD_THROTTLE, 0, time, {0, 1, 1}));
      records.push_back(sample_record(time, 7, 0x4010, 0, 5 * kMicrosecond));
    }
  }
  const Profile profile = replay_records(records);
  REQUIRE(profile.counts.size() == 2);
  for (const Count& count : profile.counts) {
    const bool steady = profile.tasks[count.task].tid == 7;
    CHECK(count.samples == (steady ? 20 * 200 : 20));
    CHECK(count.weight == Approx(steady ? 39 * kMillisecond : 0).epsilon(0.001));
  }
  CHECK(profile.losses == std::vector<Loss>{{LossCause::kThrottled, 19 * 200}});
}

TEST_CASE("a location that the collector has forgotten is still one location in a report") {
  constexpr std::uint64_t kLocations = 170'000;  // More than it remembers, in one segment.
  std::vector<Words> records = {side_record(PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, 1,
                                            {halves(7, 7), 0x4000, kLocations, 0},
                                            "/gone/program")};
  for (std::uint64_t i = 0; i < kLocations + 5000; ++i) {
    records.push_back(sample_record(2 + i, 7, 0x4000 + i % kLocations));
  }
  const Profile profile = replay_records(records);
  CHECK(profile.counts.size() == kLocations);
  CHECK(std::ranges::all_of(profile.counts, [&](const Count& count) {
    return count.samples == (profile.locations[count.leaf].address < 5000 ? 2 : 1);
  }));
}

TEST_CASE("worker threads give the counts that one thread gives") {
  std::vector<Words> records;
  Tally expected;
  for (std::uint32_t i = 0; i < 12'000; ++i) {
    const std::uint32_t pid = 10 + i % 8;
    const std::uint32_t version = i / 2000;
    const std::string path = "/gone/" + std::to_string(version);
    if (i % 2000 < 8) records.push_back(mmap_record(2 * i + 1, pid, 0x4000, path, version + 1));
    records.push_back(sample_record(2 * i + 2, pid, 0x4000 + i % 97, i % 128));
    ++expected[path];
  }
  CHECK(samples_by_image(replay_records(records, GENERATE(0, 3))) == expected);
}

// Under ThreadSanitizer this is the test of the collector's own threads.
TEST_CASE("no sample is lost or doubled by dumps, saves and new settings from several threads") {
  perf_event_attr clock{.type = PERF_TYPE_SOFTWARE};
  clock.disabled = clock.exclude_kernel = 1;
  SKIP_UNLESS(try_open_event(clock, {.pid = 0}), "it needs perf_event_open");
  const TempDir session;
  const SessionPaths paths{session.path()};
  const auto settings = [](const std::string& spec, std::uint32_t depth) {
    return SamplingSettings{.events = resolve_events({spec}).events, .stack_depth = depth};
  };
  Collector collector({.settings = settings("TIMER", 0),
                       .target = {Target::Kind::kProcess, getpid()},
                       .session_directory = session.path(),
                       .keep_images = false,
                       .commit_interval = 20 * kMillisecond});
  collector.start();

  std::atomic<bool> done = false;
  std::thread dumper([&] {
    while (!done) {
      collector.dump();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  });
  const auto work = [&] {
    const std::uint64_t before = collector.statistics().samples;
    while (collector.statistics().samples < before + 20) continue;
  };
  for (std::uint32_t save = 0; save < 3; ++save) {
    work();
    collector.between_segments(
        [&] { rename(paths.current().c_str(), paths.profile(std::to_string(save)).c_str()); });
    collector.reconfigure(settings(save % 2 == 0 ? "TIMER:500Hz" : "TIMER", 16 * (save % 2)));
  }
  CHECK_THROWS_AS(collector.reconfigure({}), Error);
  collector.pause();
  collector.start();
  work();
  done = true;
  dumper.join();
  collector.finish();

  CHECK(samples_in(load_all(session, {"session:0,1,2,current"})) == collector.statistics().samples);
}

}  // namespace
}  // namespace oprof::test
