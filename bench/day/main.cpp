// Makes the history that the service would hold after a day of 8 busy CPUs at 99 Hz, from a real
// recording of 2 CPUs at 997 Hz. Four lanes go round that recording, each from its own starting
// point, and take one sample in ten at random. Every lap has new pids. The samples go through the
// daemon's own writer and housekeeping. It prints the time at which the day starts.
// With DAYS, the earlier days repeat its hours.
// usage: bench_day RECORDED_SESSION NEW_SESSION [DAYS]

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/model/count_copier.h"
#include "libop/query/read_options.h"
#include "libop/store/retention.h"
#include "libop/store/segment_reader.h"
#include "libop/store/segment_writer.h"
#include "libop/store/session_writer.h"

namespace oprof {
namespace {

constexpr std::uint32_t kLanes = 4;
constexpr std::uint32_t kRateHz = 99;
constexpr Nanoseconds kPeriod = kSecond / kRateHz;
constexpr Nanoseconds kCommitInterval = 4 * kSecond;

class DayMaker {
 public:
  explicit DayMaker(Profile source) : source_(std::move(source)) {
    for (Event& event : source_.events) {
      event.frequency_hz = kRateHz;
      event.count = 0;
    }
    for (const Count& count : source_.counts)
      samples_.insert(samples_.end(), count.samples, &count);
    std::shuffle(samples_.begin(), samples_.end(), random_);
    std::stable_sort(samples_.begin(), samples_.end(),
                     [](const Count* a, const Count* b) { return a->time < b->time; });
    for (std::uint32_t lane = 0; lane < kLanes; ++lane) {
      positions_.push_back(samples_.size() * lane / kLanes);
    }
  }

  void write(const std::string& directory, TimeRange day) {
    Host host = source_.hosts.at(0);
    host.cpu_count = 2 * kLanes;
    SessionWriter writer(SessionPaths{directory}.current(), {.host = host, .expires = true});
    Progress progress("Making a day");
    for (WallTime time = day.begin; time < day.end;) {
      CatalogBuilder names;
      Slice slice;
      CountTable table(slice.tasks, slice.counts);
      CountCopier copier(source_, names, table, {});
      do {
        slice = {.range = {time, time + kCommitInterval}};
        table.restart();
        fill(slice.range, copier);
        writer.commit(names.catalog(), slice, false);
        time += kCommitInterval;
      } while (time < day.end && !writer.segment_is_full());
      writer.seal();
      keep_house(directory, {}, time, {});
      progress.update(time - day.begin, day.length());
    }
  }

 private:
  void fill(TimeRange range, CountCopier& copier) {
    std::vector<Task> tasks;
    std::vector<Count> counts;
    for (std::uint32_t lane = 0; lane < kLanes; ++lane) {
      for (WallTime time = range.begin; time + kPeriod / 2 <= range.end; time += kPeriod / 2) {
        positions_[lane] += 10;
        const std::size_t position = positions_[lane] + random_() % 10;
        const auto lap = static_cast<std::uint32_t>(position / samples_.size() * kLanes + lane);
        Count count = *samples_[position % samples_.size()];
        Task& task = tasks.emplace_back(source_.tasks[count.task]);
        task.pid += lap * 50'000;
        task.tid += lap * 50'000;
        count.task = counts.size();
        count.cpu = 2 * lane + count.cpu % 2;
        count.time = round_down(time, kTick);
        count.samples = 1;
        count.weight = kPeriod;
        counts.push_back(count);
      }
    }
    copier.use_tasks(tasks);
    for (const Count& count : counts) copier.add(count);
  }

  Profile source_;
  std::vector<const Count*> samples_;
  std::vector<std::size_t> positions_;
  std::mt19937_64 random_{1};
};

// Writes the coarse segment again, at each of those distances in time.
void repeat_hour(const SegmentFile& file, const std::vector<Nanoseconds>& shifts) {
  const SegmentReader reader(file);
  const Catalog catalog = reader.catalog(true);
  std::vector<SliceEntry> entries = reader.slices();
  for (SliceEntry& entry : entries) reader.read_counts(entry, catalog, true, entry.outline);
  Slice summary;
  reader.read_summary(catalog, summary);
  Nanoseconds moved = 0;
  for (const Nanoseconds shift : shifts) {
    const Nanoseconds by = shift - std::exchange(moved, shift);
    const auto writer =
        SegmentWriter::draft(parent_directory(file.path), reader.recording(), "day");
    for (SliceEntry& entry : entries) {
      Slice& slice = entry.outline;
      slice.range = {slice.range.begin + by, slice.range.end + by};
      for (WallTime& step : slice.steps) step += by;
      for (Count& count : slice.counts) count.time += by;
      writer->append_counts(catalog.events, slice, entry.commits);
    }
    writer->set_summary(summary);
    writer->publish(catalog, Stage::kCoarse);
  }
}

void add_earlier_days(const std::string& directory, TimeRange day, std::uint64_t days) {
  std::vector<SegmentFile> hours = list_segments(SessionPaths{directory}.current());
  std::erase_if(hours, [](const SegmentFile& file) { return file.stage != Stage::kCoarse; });
  std::vector<std::vector<Nanoseconds>> shifts(hours.size());
  for (std::uint64_t back = 1; back <= 24 * (days - 1); ++back) {
    const std::size_t source = back % hours.size();
    shifts[source].push_back(day.begin - static_cast<Nanoseconds>(back) * kHour -
                             hours[source].started);
  }
  Progress progress("Repeating it");
  for (std::size_t hour = 0; hour < hours.size(); ++hour) {
    progress.update(hour, hours.size());
    if (!shifts[hour].empty()) repeat_hour(hours[hour], shifts[hour]);
  }
  keep_house(directory, {.max_size = ~std::uint64_t{0}}, day.end, {});
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("bench_day", [&] {
    using namespace oprof;
    const std::uint64_t days = argc == 4 ? parse_unsigned(argv[3]).value_or(0) : 1;
    if (argc < 3 || argc > 4 || days == 0 || days > 30) {
      throw Error("bad arguments", "usage: bench_day RECORDED_SESSION NEW_SESSION [DAYS]");
    }
    const WallTime end = round_down(wall_now(), kHour);
    DayMaker(open_profiles({}, {.directory = {argv[1]}}).load(Detail::everything()))
        .write(argv[2], {end - kDay, end});
    add_earlier_days(argv[2], {end - kDay, end}, days);
    fmt::print("{}\n", (end - kDay) / kSecond);
    return 0;
  });
}
