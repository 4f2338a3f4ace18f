#include "daemon/recorder/recorder.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <fstream>

#include "daemon/sources/waits/wait_sample.h"
#include "tests/support/catch.h"
#include "tests/support/shell.h"
#include "tests/support/temp_dir.h"
#include "tests/unit/collector/record_builder.h"

namespace oprof::test {
namespace {

constexpr WallTime kRecorderEpoch = 1'700'000'000 * kSecond;

// Drives a Recorder as the collector does, and writes out what it commits. Times are in ms.
class RecorderDriver {
 public:
  explicit RecorderDriver(TaskTableConfig tasks = {}) : recorder(images_, std::move(tasks)) {
    recorder.set_clock_offset(kRecorderEpoch);
    timer_.attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    timer_.event = recorder.add_event({.name = "TIMER", .stack_depth = 8});
    recorder.open(0);
  }

  // Each ring is in order of time, and is read whole before the next.
  void drain(std::int64_t horizon, const std::vector<std::vector<Words>>& rings) {
    batch.time.end = horizon * kMillisecond;
    for (const std::vector<Words>& ring : rings) {
      for (const Words& record : ring) {
        batch.records.push_back(
            {time_of(bytes_in(record), timer_.attr), bytes_in(record), &timer_});
      }
    }
    recorder.record(batch);
    recorder.end_batch(batch);
    batch.restart();
    REQUIRE(eventually([&] {
      recorder.retry_waiting();
      return !recorder.has_waiting();
    }));
  }

  std::string commit(std::int64_t time) {
    const auto [growth, slices] = recorder.cut(time * kMillisecond);
    catalog_.events = growth.events;
    catalog_.images = growth.images;
    append(catalog_.strings, growth.strings);
    append(catalog_.locations, growth.locations);
    append(catalog_.stacks, growth.stacks);
    std::string text;
    for (const Slice& slice : slices) describe(slice, text);
    return text;
  }

 private:
  template <typename Row>
  static void append(std::vector<Row>& rows, const std::vector<Row>& more) {
    rows.insert(rows.end(), more.begin(), more.end());
  }
  static std::int64_t ms(WallTime time) {
    return time == 0 ? -1 : (time - kRecorderEpoch) / kMillisecond;
  }

  void describe(const Slice& slice, std::string& text) const {
    text += fmt::format("slice {} to {}\n", ms(slice.range.begin), ms(slice.range.end));
    for (const Loss& loss : slice.losses) text += fmt::format("  lost {}\n", loss.count);
    for (const Process& process : slice.processes) {
      text += fmt::format("  process {} {} of {}, {} to {}\n", process.pid, process.name,
                          process.parent_pid, ms(process.start), ms(process.end));
    }
    const auto add_frame = [&](LocationId id) {
      text += fmt::format(" {}+{:x}", catalog_.image_at(id).path, catalog_.locations[id].address);
    };
    for (const Count& count : slice.counts) {
      const Task& task = slice.tasks[count.task];
      text +=
          fmt::format("  {} {} {}/{} x{} ={}", ms(count.time), catalog_.events[count.event].name,
                      catalog_.strings[task.comm], task.tid, count.samples, count.weight);
      add_frame(count.leaf);
      for (StackId node = count.callers; node >= kStackRoots; node = catalog_.stacks[node].parent) {
        add_frame(catalog_.stacks[node].location);
      }
      text += '\n';
    }
  }

  ImageRegistry images_{{.offline = true}};
  Stream timer_{flat_attr()};
  Catalog catalog_;

 public:
  Recorder recorder;
  Batch batch;
};

// `frames` are innermost first.
Words stack_at(std::int64_t ms, std::uint32_t pid, const Words& frames) {
  Words body = {1, frames[0], halves(pid, pid),  static_cast<std::uint64_t>(ms * kMillisecond),
                0, 1000,      frames.size() + 1, static_cast<std::uint64_t>(PERF_CONTEXT_USER)};
  body.insert(body.end(), frames.begin(), frames.end());
  return make_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, std::move(body));
}

Words life_at(std::int64_t ms, std::uint32_t type, std::uint32_t pid, std::uint32_t parent) {
  return side_record(type, 0, ms * kMillisecond, {halves(pid, parent), halves(pid, parent), 0});
}

TEST_CASE("these rings give exactly these slices") {
  RecorderDriver driver;
  const std::uint32_t off_cpu =
      driver.recorder.add_event({.name = "OFF_CPU", .kind = EventKind::kOffCpu});
  driver.recorder.configure({.sample_delay = kSecond});
  // It ends after the first horizon, and so must wait for the second batch.
  driver.batch.samples.push_back(to_sample({.time = 260 * kMillisecond,
                                            .pid = 6,
                                            .tid = 6,
                                            .weight = 140,
                                            .span = 140 * kMillisecond,
                                            .user_ip = 0x4040},
                                           off_cpu, 0));
  driver.drain(200,
               {{stack_at(10, 6, {0x4010, 0x4101}), stack_at(20, 6, {0x4010, 0x4101}),
                 stack_at(115, 7, {0x4020}), stack_at(130, 7, {0x8030, 0x8201, 0x8301})},
                {stack_at(140, 6, {0x9999})},
                {exec_record(kMillisecond, 6, "shell"),
                 mmap_record(2 * kMillisecond, 6, 0x4000, "/gone/shell", 1),
                 life_at(110, PERF_RECORD_FORK, 7, 6), exec_record(120 * kMillisecond, 7, "cc"),
                 mmap_record(121 * kMillisecond, 7, 0x8000, "/gone/cc", 2)}});
  driver.batch.losses.push_back(
      {{LossCause::kRingFull, 5}, {310 * kMillisecond, 390 * kMillisecond}});
  driver.drain(450, {{stack_at(420, 6, {0x4010, 0x4101})}, {life_at(250, PERF_RECORD_EXIT, 7, 6)}});
  CHECK(driver.commit(450) == R"(slice 0 to 300
  process 6 shell of 0, 1 to -1
  process 7 cc of 6, 110 to 250
  0 TIMER shell/6 x2 =2000 /gone/shell+10 /gone/shell+100
  100 TIMER shell/7 x1 =1000 /gone/shell+20
  100 TIMER cc/7 x1 =1000 /gone/cc+30 /gone/cc+200 /gone/cc+300
  100 TIMER shell/6 x1 =1000 [unknown]+0
  100 OFF_CPU shell/6 x0 =80 /gone/shell+40
  200 OFF_CPU shell/6 x1 =60 /gone/shell+40
slice 300 to 400
  lost 5
slice 400 to 450
  400 TIMER shell/6 x1 =1000 /gone/shell+10 /gone/shell+100
)");

  // The catalog goes on, and only processes that changed are told again.
  driver.drain(600, {{stack_at(510, 6, {0x4010, 0x4101})}});
  CHECK(driver.commit(600) == R"(slice 450 to 600
  500 TIMER shell/6 x1 =1000 /gone/shell+10 /gone/shell+100
)");
}

TEST_CASE(
    "a process that is stuck in /proc costs no one else's samples, and is read once it answers") {
  const TempDir proc;
  for (const std::string pid : {"5000001", "5000002"}) {
    proc.write(pid + "/stat", pid + " (app) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 1 0 5");
    proc.write(pid + "/maps", fmt::format("4000-5000 r-xp 00000000 08:01 {0} /gone/{0}\n", pid));
  }
  // Opening a pipe waits for a writer, as reading the real file waits for the process's lock.
  const std::string stuck = proc / "5000001/cmdline";
  REQUIRE(mkfifo(stuck.c_str(), 0600) == 0);
  RecorderDriver driver({.procfs = Procfs(proc.path()), .patience = kSecond});
  driver.recorder.survey(0);

  std::int64_t now = 0;
  const auto sample_both = [&] {
    now += 100;
    driver.drain(
        now, {{stack_at(now - 2, 5'000'001, {0x4010}), stack_at(now - 1, 5'000'002, {0x4010})}});
    return driver.commit(now);
  };
  const std::string meanwhile = sample_both();
  CHECK_THAT(meanwhile, Catch::Contains("/5000001 x1 =1000 [unknown]"));
  CHECK_THAT(meanwhile, Catch::Contains("/5000002 x1 =1000 /gone/5000002+10"));

  std::ofstream(stuck) << "app";
  CHECK(eventually([&] { return sample_both().find("/gone/5000001+10") != std::string::npos; }));
}

}  // namespace
}  // namespace oprof::test
