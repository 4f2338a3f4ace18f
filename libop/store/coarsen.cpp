#include "libop/store/coarsen.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "libop/base/files.h"
#include "libop/model/count_copier.h"
#include "libop/model/latest_levels.h"
#include "libop/model/steps.h"
#include "libop/store/segment_reader.h"
#include "libop/store/segment_writer.h"

namespace oprof {
namespace {

// These bound the daemon's memory while it merges.
constexpr std::size_t kMostMergedRows = 500'000;
constexpr std::size_t kMostCountsPerSlice = 120'000;

constexpr std::size_t kLongestSpikeSeconds = 20;
constexpr std::uint64_t kFewestSpikeSamples = 10;

// Which seconds, counted from `origin`, are part of some program's spike.
std::vector<bool> find_spikes(const Catalog& catalog, const Slice& slice, WallTime origin) {
  const auto seconds = static_cast<std::size_t>((slice.range.end - 1 - origin) / kSecond + 1);
  std::map<std::pair<EventId, ImageId>, std::vector<std::uint64_t>> loads;
  for (const Count& count : slice.counts) {
    if (!catalog.events[count.event].measure.sampled) continue;
    std::vector<std::uint64_t>& load = loads[{count.event, slice.tasks[count.task].application}];
    load.resize(seconds);
    load[std::min<std::size_t>((count.time - origin) / kSecond, seconds - 1)] += count.samples;
  }
  std::vector<std::pair<std::uint64_t, std::size_t>> leaps;  // Height, and which second.
  for (const auto& [program, load] : loads) {
    std::vector<std::uint64_t> sorted = load;
    std::sort(sorted.begin(), sorted.end());
    const std::uint64_t usual = sorted[(seconds - 1) / 2];
    const std::uint64_t threshold = usual + usual / 2 + kFewestSpikeSamples;
    for (std::size_t second = 0; second < seconds; ++second) {
      if (load[second] >= threshold) leaps.emplace_back(load[second] - usual, second);
    }
  }
  std::sort(leaps.rbegin(), leaps.rend());
  std::vector<bool> spiky(seconds);
  std::size_t marked = 0;
  for (const auto& [height, second] : leaps) {
    if (!spiky[second] && marked++ < kLongestSpikeSeconds) spiky[second] = true;
  }
  return spiky;
}

// One coarse segment in the making, a minute at a time.
class Merger {
 public:
  Merger(const std::string& directory, const Recording& recording)
      : recording_(recording), writer_(SegmentWriter::draft(directory, recording, "coarse")) {}

  [[nodiscard]] bool takes(const SegmentHeader& header) const {
    const Catalog& catalog = names_.catalog();
    return header.recording == recording_ &&
           catalog.stacks.size() + catalog.locations.size() + 4 * catalog.symbols.size() <
               kMostMergedRows;
  }

  void add(const SegmentReader& segment) {
    const SegmentHeader& header = segment.header();
    const bool duplicate = std::ranges::count(extents_, header.extent) != 0;
    inputs_.push_back(segment.file());
    input_ids_.push_back(header.id);
    if (duplicate) return;
    extents_.push_back(header.extent);
    readings_.append(segment.readings());
    readings_.merge();
    readings_.coarsen(kMinute);
    const Catalog catalog = segment.catalog(true);
    CountCopier copier(catalog, names_, table_, {});
    for (SliceEntry& entry : segment.slices()) {
      Slice& slice = entry.outline;
      segment.read_counts(entry, catalog, true, slice);
      slice.processes = segment.processes(entry);
      for (WallTime begin = slice.range.begin; begin < slice.range.end;) {
        const WallTime end = std::min(round_down(begin, kMinute) + kMinute, slice.range.end);
        add_part(entry, {begin, end}, copier);
        begin = end;
      }
      slice = {};
    }
  }

  void publish() {
    flush_minute();
    writer_->append_readings(readings_);
    writer_->set_summary(summary_);
    writer_->publish(names_.catalog(), Stage::kCoarse, input_ids_);
    for (const SegmentFile& file : inputs_) file.remove();
  }

 private:
  void add_part(const SliceEntry& entry, TimeRange part, CountCopier& copier) {
    const Slice& slice = entry.outline;
    const bool follows = (!entry.commits.known() || entry.commits.first == commits_.last + 1) &&
                         slice.events == minute_.events && part.begin >= minute_.range.begin &&
                         std::abs(part.begin - minute_.range.end) < kTick &&
                         part.begin / kMinute == minute_.range.begin / kMinute;
    if (!follows || minute_.counts.size() > kMostCountsPerSlice) flush_minute();
    minute_.range = minute_.range.spanning(part);
    minute_.events = slice.events;
    commits_ = commits_.spanning(entry.commits);
    minute_.busy_time += prorated(slice.busy_time, slice, part);
    minute_.idle_time += prorated(slice.idle_time, slice, part);
    for (const std::string& notice : slice.notices) add_notice(minute_.notices, notice);
    if (part.begin == slice.range.begin) {
      for (const Loss& loss : slice.losses) add_loss(minute_.losses, loss);
      minute_.processes.insert(minute_.processes.end(), slice.processes.begin(),
                               slice.processes.end());
    }
    copier.use_tasks(slice.tasks);
    for (const Count& count : slice.counts) {
      if (!part.overlaps({count.time, count.time + kTick})) continue;
      const Count copy = copier.with_new_ids(count);
      if (names_.catalog().events[copy.event].measure.is_level) {
        levels_.emplace_back(copy, slice.range.end);
      } else {
        table_.add(copy);
      }
    }
  }

  void flush_minute() {
    if (minute_.range.empty()) return;
    minute_.steps = choose_steps(names_.catalog(), minute_);
    std::vector<Count> fine;
    fine.swap(minute_.counts);
    table_.restart();
    for (Count count : fine) {
      count.time = step_at(minute_, count.time).begin;
      table_.add(count);
      add_to_summary(count);
    }
    add_latest_levels();
    writer_->append_counts(names_.catalog().events, minute_, std::exchange(commits_, {}));
    minute_ = {};
    table_.restart();
  }

  void add_latest_levels() {
    LatestLevels latest;
    for (auto [count, slice_end] : std::exchange(levels_, {})) {
      const WallTime tick = std::exchange(count.time, step_at(minute_, count.time).begin);
      latest.add(count, 0, minute_.tasks[count.task], {tick, slice_end});
    }
    latest.move_to(table_);
  }

  void add_to_summary(Count count) {
    const Task& task = minute_.tasks[count.task];
    count.task = summary_table_.task(
        {.application = task.application, .comm = task.comm, .cgroup = task.cgroup});
    count.cpu = kAnyCpu;
    count.callers = stack_root(StackEnd::kNotRecorded);
    count.time = 0;
    summary_table_.add(count);
  }

  Recording recording_;
  std::unique_ptr<SegmentWriter> writer_;
  std::vector<SegmentFile> inputs_;
  std::vector<std::string> input_ids_;
  std::vector<SegmentExtent> extents_;
  CatalogBuilder names_;
  MachineReadings readings_;
  Slice minute_;
  CommitRange commits_;  // Of that minute.
  CountTable table_{minute_.tasks, minute_.counts};
  std::vector<std::pair<Count, WallTime>> levels_;  // Its own, each with the end of its slice.
  Slice summary_;                                   // It has no levels.
  CountTable summary_table_{summary_.tasks, summary_.counts};
};

}  // namespace

std::vector<WallTime> choose_steps(const Catalog& catalog, const Slice& slice) {
  const WallTime origin = round_down(slice.range.begin, kSecond);
  const std::vector<bool> spiky = find_spikes(catalog, slice, origin);
  std::vector<WallTime> steps;
  bool in_long_step = false;
  for (WallTime tick = round_down(slice.range.begin, kTick); tick < slice.range.end;
       tick += kTick) {
    // A spike's first and last moments may be too few samples to mark their own second.
    const auto near_spike = [&](Nanoseconds shift) {
      const WallTime time = std::clamp(tick + shift, origin, slice.range.end - 1);
      return spiky[(time - origin) / kSecond];
    };
    const bool fine = near_spike(-5 * kTick) || near_spike(0) || near_spike(5 * kTick);
    if (fine || !in_long_step) steps.push_back(tick);
    in_long_step = !fine;
  }
  return steps;
}

void coarsen_segments(const std::vector<SegmentFile>& files,
                      const std::function<bool()>& should_stop) {
  std::optional<Merger> merger;
  auto unmerged = files.begin();
  for (auto file = files.begin(); file != files.end(); ++file) {
    if (should_stop && should_stop()) return;
    try {
      const SegmentReader segment(*file);
      if (merger && !merger->takes(segment.header())) {
        merger->publish();
        merger.reset();
        unmerged = file;
      }
      if (!merger) merger.emplace(parent_directory(file->path), segment.recording());
      merger->add(segment);
    } catch (const UnreadableSegment&) {
      // The draft may hold a part of it. It stays as it is, and the others start again.
      merger.reset();
      std::vector<SegmentFile> others(unmerged, files.end());
      std::erase(others, *file);
      coarsen_segments(others, should_stop);
      throw;
    }
  }
  if (merger) merger->publish();
}

}  // namespace oprof
