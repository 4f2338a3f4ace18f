// Ships hosts that sample at 99 Hz, made from real recordings at 997 Hz. Each host takes half of
// one recording's samples at random, none of them twice, and has its own pids and its own start in
// the hour. They go through opship's own sender. It prints the number of samples. usage:
// bench_fleet URL DATABASE HOSTS HOUR_IN_EPOCH_SECONDS RECORDED_SESSION...

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "libop/base/console.h"
#include "libop/base/text.h"
#include "report/opship/batch.h"

namespace oprof {
namespace {

constexpr std::uint32_t kHostRateHz = 99;
constexpr std::int64_t kStretch = 5;  // 997 Hz, halved, over 99 Hz.
constexpr Nanoseconds kHostCommitInterval = 4 * kSecond;

class HostMaker {
 public:
  explicit HostMaker(const std::string& session)
      : source_(open_profiles({}, {.directory = {session}}).load(Detail::everything())) {
    for (Event& event : source_.events) {
      event.frequency_hz = kHostRateHz;
      event.count = 0;
    }
    std::ranges::sort(source_.counts, {}, &Count::time);
  }

  // Host 0 starts with the hour.
  std::uint64_t ship(std::uint32_t host, WallTime hour, BatchSender& sender) const {
    std::mt19937_64 random(host);
    const Nanoseconds length = std::min(kStretch * (source_.range().length() + kTick), kHour / 2);
    const auto start = static_cast<WallTime>(hour + (host == 0 ? 0 : random() % (kHour - length)));
    std::vector<Slice> slices(length / kHostCommitInterval + 1);
    std::vector<Task> tasks = source_.tasks;
    const std::uint32_t first_pid = random() % 1'000'000;
    for (Task& task : tasks) {
      task.pid += first_pid;
      task.tid += first_pid;
      task.process_start += round_down(start - source_.range().begin, kMicrosecond);
    }
    std::uint64_t samples = 0;
    for (Count count : source_.counts) {
      const Nanoseconds after = kStretch * (count.time - source_.counts.front().time);
      for (std::uint64_t left = std::exchange(count.samples, 1); left != 0; --left) {
        const auto offset = static_cast<Nanoseconds>(after + random() % (kStretch * kTick));
        if (random() % 2 == 0 || offset >= length) continue;
        count.time = round_down(start + offset, kTick);
        count.weight = kSecond / kHostRateHz;
        slices[offset / kHostCommitInterval].counts.push_back(count);
        ++samples;
      }
    }

    Origin origin{{.host = source_.hosts.at(0), .id = fmt::format("recording-{}", host)}};
    origin.recording.host.name = fmt::format("host-{}", host);
    sender.start(origin, source_);
    for (std::uint64_t at = 0; at < slices.size(); ++at) {
      const WallTime begin = start + static_cast<Nanoseconds>(at) * kHostCommitInterval;
      Slice slice{.range = {begin, begin + kHostCommitInterval},
                  .tasks = tasks,
                  .busy_time = static_cast<Nanoseconds>(random() % kHostCommitInterval),
                  .idle_time = static_cast<Nanoseconds>(random() % kHostCommitInterval)};
      const SliceEntry entry{
          .commits = {at + 1, at + 1},
          .outline = {
              .range = slice.range, .busy_time = slice.busy_time, .idle_time = slice.idle_time}};
      CountTable table(slice.tasks, slice.counts);
      for (const Count& count : slices[at].counts) table.add(count);
      for (Process process : source_.processes) {
        const WallTime began = start + kStretch * (process.start - source_.range().begin);
        if (began >= slice.range.end || (at != 0 && began < begin)) continue;
        process.pid += first_pid;
        process.command_line.clear();
        slice.processes.push_back(std::move(process));
      }
      for (const Piece& piece : pieces_of(entry, origin.recording_id())) sender.add(piece, slice);
    }
    return samples;
  }

 private:
  Profile source_;
};

int make_fleet(const std::vector<std::string>& words) {
  constexpr std::size_t kFirstSession = 4;
  if (words.size() <= kFirstSession) {
    throw Error("bad arguments",
                "usage: bench_fleet URL DATABASE HOSTS HOUR_IN_EPOCH_SECONDS RECORDED_SESSION...");
  }
  ClickHouse server({words[0], words[1]}, 10 * kMinute);
  migrate_tables(server, "");
  BatchSender sender(server);
  const std::uint64_t hosts = parse_unsigned(words[2]).value_or(0);
  const auto hour = static_cast<WallTime>(parse_unsigned(words[3]).value_or(0)) * kSecond;
  const std::size_t sessions = words.size() - kFirstSession;
  std::uint64_t samples = 0;
  for (std::uint32_t session = 0; session < sessions; ++session) {
    const HostMaker maker(words[kFirstSession + session]);
    for (std::uint32_t host = session; host < hosts; host += sessions)
      samples += maker.ship(host, hour, sender);
    sender.flush();
  }
  fmt::print("{}\n", samples);
  return 0;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("bench_fleet", [&] {
    return oprof::make_fleet({argv + 1, argv + argc});
  });
}
