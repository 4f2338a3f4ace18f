#include "daemon/recorder/recorder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "daemon/sources/waits/wait_sample.h"
#include "daemon/tasks/procfs_reader.h"
#include "libop/base/files.h"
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
  void take_in(std::int64_t horizon, const std::vector<std::vector<Words>>& rings) {
    batch.watermark = batch.time.end = horizon * kMillisecond;
    for (const std::vector<Words>& ring : rings) {
      for (const Words& record : ring) {
        batch.records.push_back(
            {time_of(bytes_in(record), timer_.attr), bytes_in(record), &timer_});
      }
    }
    recorder.record(batch);
    recorder.end_batch(batch);
    batch.restart();
  }
  void drain(std::int64_t horizon, const std::vector<std::vector<Words>>& rings) {
    take_in(horizon, rings);
    REQUIRE(eventually([&] {
      take_in(horizon, {});
      recorder.retry_waiting();
      return !recorder.has_waiting();
    }));
  }

  std::string commit(std::int64_t time) {
    const auto [growth, slices, trace, going_on] = recorder.cut(time * kMillisecond);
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
    // Their order, and whether equal ones are summed yet, depend on when each image was read.
    std::map<std::pair<std::string, std::string>, Count> sums;
    for (const Count& count : slice.counts) {
      const Task& task = slice.tasks[count.task];
      Count& sum =
          sums[{fmt::format("{} {} {}/{}", ms(count.time), catalog_.events[count.event].name,
                            catalog_.strings[task.comm], task.tid),
                place_of(count, task)}];
      sum.samples += count.samples;
      sum.weight += count.weight;
    }
    for (const auto& [key, sum] : sums) {
      text += fmt::format("  {} x{} ={}{}\n", key.first, sum.samples, sum.weight, key.second);
    }
  }

  [[nodiscard]] std::string place_of(const Count& count, const Task& task) const {
    std::string text = task.cgroup != 0 ? " in " + catalog_.strings[task.cgroup] : "";
    const auto add_frame = [&](LocationId id) {
      text += fmt::format(" {}+{:x}", catalog_.image_at(id).path, catalog_.locations[id].address);
    };
    add_frame(count.leaf);
    for (StackId node = count.callers; node >= kStackRoots; node = catalog_.stacks[node].parent) {
      add_frame(catalog_.stacks[node].location);
    }
    return text;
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

TEST_CASE("a wait without a stack is truncated if stacks were asked for") {
  RecorderDriver driver;
  const std::uint32_t depth = GENERATE(0, 64);
  const std::uint64_t place = GENERATE(0, 0x4040);
  driver.batch.samples.push_back(to_sample(
      {.time = kMillisecond, .pid = 6, .tid = 6, .samples = 1, .weight = 1, .user_ip = place},
      driver.recorder.add_event({.name = "OFF_CPU", .kind = EventKind::kOffCpu}), depth));
  driver.drain(200, {});
  const auto [growth, slices, trace, going_on] = driver.recorder.cut(200 * kMillisecond);
  CHECK(slices.at(0).counts.at(0).callers ==
        stack_root(depth != 0 ? StackEnd::kStackLost : StackEnd::kNotRecorded));
}

TEST_CASE("these rings give exactly these slices") {
  RecorderDriver driver;
  const std::uint32_t off_cpu =
      driver.recorder.add_event({.name = "OFF_CPU", .kind = EventKind::kOffCpu});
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
  100 OFF_CPU shell/6 x0 =80 /gone/shell+40
  100 TIMER cc/7 x1 =1000 /gone/cc+30 /gone/cc+200 /gone/cc+300
  100 TIMER shell/6 x1 =1000 [unknown]+0
  100 TIMER shell/7 x1 =1000 /gone/shell+20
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

void show_process(const TempDir& proc, std::uint32_t pid) {
  const std::string folder = std::to_string(pid);
  proc.write(folder + "/stat", folder + " (app) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 2 0 5");
  proc.write(fmt::format("{}/task/{}/comm", pid, pid + 100), "worker\n");
  proc.write(folder + "/maps", fmt::format("4000-5000 r-xp 00000000 08:01 {0} /gone/{0}\n", pid));
  proc.write(folder + "/cmdline", "app");
  proc.write(folder + "/cgroup", "0::/" + folder + ".scope\n");
}

// Opening a pipe waits for a writer, as reading the real file waits for the process's lock.
class StuckFile {
 public:
  explicit StuckFile(std::string path) : path_(std::move(path)), text_(read_file(path_)) {
    REQUIRE((unlink(path_.c_str()) == 0 && mkfifo(path_.c_str(), 0600) == 0));
  }
  bool has_reader() {
    if (!writer_) writer_.reset(open(path_.c_str(), O_WRONLY | O_NONBLOCK));
    return static_cast<bool>(writer_);
  }
  void answer() {
    write_all(writer_.get(), text_, path_);
    writer_.reset();
  }

 private:
  std::string path_;
  std::string text_;
  UniqueFd writer_;
};

TEST_CASE("a process that is stuck in /proc costs no one else's samples") {
  const std::string file = GENERATE("stat", "task/5000101/comm", "cmdline", "cgroup");
  CAPTURE(file);
  const TempDir proc;
  show_process(proc, 5'000'001);
  show_process(proc, 5'000'002);
  StuckFile stuck(proc / ("5000001/" + file));
  // Were any of these calls to wait for it, the test would not end.
  RecorderDriver driver({.reader = open_process_reader(Procfs(proc.path())), .patience = kHour});

  std::int64_t now = 100;
  driver.take_in(now, {{stack_at(98, 5'000'001, {0x4010}), stack_at(99, 5'000'002, {0x4010})}});
  std::string counted;
  const auto has_counted = [&](const std::string& line) {
    driver.take_in(now, {});
    driver.recorder.retry_waiting();
    counted += driver.commit(now);
    return counted.find(line) != std::string::npos;
  };
  CHECK(eventually([&] {
    return has_counted("app/5000002 x1 =1000 in /5000002.scope /gone/5000002+10") &&
           stuck.has_reader();
  }));

  SECTION("and its own are whole if it answers soon") {
    stuck.answer();
    CHECK(eventually(
        [&] { return has_counted("app/5000001 x1 =1000 in /5000001.scope /gone/5000001+10"); }));
  }
  SECTION("and its own are counted even if it does not, and a late answer is used") {
    CHECK(eventually([&] {
      now += 300;
      return has_counted("/5000001 x1 =1000");
    }));
    stuck.answer();
    CHECK(eventually([&] {
      now += 1;
      driver.take_in(now, {{stack_at(now, 5'000'001, {0x4020})}});
      return has_counted("=1000 in /5000001.scope /gone/5000001+20");
    }));
  }
}

TEST_CASE("code that was moved without a record is found in /proc, for its first sample too") {
  const TempDir proc;
  show_process(proc, 5'000'001);
  RecorderDriver driver({.reader = open_process_reader(Procfs(proc.path())), .patience = kMinute});
  driver.recorder.survey(1);
  proc.write("5000001/maps", "9000-a000 r-xp 00000000 08:01 7 /gone/moved\n");
  driver.drain(2000, {{stack_at(1990, 5'000'001, {0x9010})}});
  CHECK_THAT(driver.commit(2000), Catch::Contains("/gone/moved+10"));
}

TEST_CASE("a sample that waits for its cgroup keeps the name and code of its time") {
  const TempDir proc;
  show_process(proc, 5'000'001);
  RecorderDriver driver({.reader = open_process_reader(Procfs(proc.path())), .patience = kMinute});
  driver.recorder.survey(1);
  // The first child is gone before /proc is asked, and the second has been moved.
  show_process(proc, 5'000'003);
  std::vector<Words> ring;
  for (const std::uint32_t pid : {5'000'002, 5'000'003}) {
    const std::int64_t start = std::int64_t{pid} % 10 * 100;
    ring.insert(
        ring.end(),
        {life_at(start, PERF_RECORD_FORK, pid, 5'000'001), stack_at(start + 10, pid, {0x4010}),
         exec_record((start + 20) * kMillisecond, pid, "cc"),
         mmap_record((start + 21) * kMillisecond, pid, 0x4000, "/gone/cc", 2),
         stack_at(start + 30, pid, {0x4020}), life_at(start + 40, PERF_RECORD_EXIT, pid, 0)});
  }
  driver.drain(400, {ring});
  const std::string counted = driver.commit(400);
  for (const char* line : {"app/5000002 x1 =1000 in /5000001.scope /gone/5000001+10",
                           "cc/5000002 x1 =1000 in /5000001.scope /gone/cc+20",
                           "app/5000003 x1 =1000 in /5000003.scope /gone/5000001+10",
                           "cc/5000003 x1 =1000 in /5000003.scope /gone/cc+20"}) {
    CHECK_THAT(counted, Catch::Contains(line));
  }
}

}  // namespace
}  // namespace oprof::test
