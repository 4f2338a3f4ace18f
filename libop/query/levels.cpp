#include "libop/query/levels.h"

#include <algorithm>
#include <utility>

#include "libop/model/steps.h"

namespace oprof {
namespace {

using LevelKey = std::tuple<TaskId, LocationId, StackId, LabelId, std::uint32_t>;

// Without threads or stacks, many counts of a reading have become alike.
std::map<LevelKey, Count> merged_counts(const std::vector<Count>& counts) {
  std::map<LevelKey, Count> merged;
  for (const Count& count : counts) {
    const auto [known, is_new] =
        merged.try_emplace({count.task, count.leaf, count.callers, count.label, count.cpu}, count);
    if (is_new) continue;
    known->second.samples += count.samples;
    known->second.weight += count.weight;
  }
  return merged;
}

// The last that any of its recorders knew.
WallTime end_of_series(const LatestLevels& levels, const LatestLevels::Series& series,
                       const ProcessEnds& ends) {
  if (levels.is_apart_by_recorder()) return ends.at({series.host, series.pid, series.start});
  const auto last = ends.upper_bound({series.host, series.pid, series.start + kRoughStartError});
  WallTime end = 0;
  for (auto at = ends.lower_bound({series.host, series.pid, series.start - kRoughStartError});
       at != last; ++at)
    end = std::max(end, at->second);
  return end;
}

}  // namespace

void carry_levels_in(Selection& selection, const ListedSegment& segment,
                     const SegmentReader& reader, const Catalog& catalog, bool stacks,
                     const SliceEntry& entry, Slice& slice) {
  const WallTime begin = covering_steps(entry.outline, selection.time()).begin;
  if (begin <= segment.header().extent.range.begin) return;
  const WallTime first_step = step_at(entry.outline, begin).begin;

  std::vector<Task> tasks;
  std::vector<Count> unused;
  CountTable table(tasks, unused);
  LatestLevels latest;
  const auto add = [&](const Slice& read, WallTime end) {
    for (Count count : read.counts) {
      if (!catalog.events[count.event].measure.is_level || count.time > first_step) continue;
      const Task& task = read.tasks[count.task];
      count.task = table.task(task);
      const WallTime tick = std::exchange(count.time, first_step);
      latest.add(count, 0, task, {tick, end});
    }
  };
  Slice earlier;
  for (const SliceEntry& other : reader.slices({0, begin})) {
    const auto read = [&] { reader.read_counts(other, catalog, stacks, earlier); };
    if (other.id < entry.id && selection.reading(segment, other.outline.range, read)) {
      add(earlier, other.outline.range.end);
    }
  }
  add(slice, entry.outline.range.end);

  ProcessTable processes;
  selection.add_processes(segment, reader, processes);
  const auto first_task = static_cast<TaskId>(slice.tasks.size());
  slice.tasks.insert(slice.tasks.end(), tasks.begin(), tasks.end());
  for (const auto& [series, readings] : latest.series()) {
    const LatestLevels::Reading& reading = readings.begin()->second;
    const Process* process = processes.find({selection.host_of(segment), series.pid, series.start});
    const bool has_ended = process != nullptr && process->end != 0 && process->end < begin;
    if (has_ended || reading.taken.first == first_step) continue;
    for (Count count : reading.counts) {
      count.task += first_task;
      slice.counts.push_back(count);
    }
  }
}

void add_levels_over_time(const LatestLevels& levels, const ProcessEnds& ends, Profile& profile) {
  for (const auto& [series, readings] : levels.series()) {
    std::map<LevelKey, std::size_t> spans;  // The latest of each, in `earlier_levels`.
    for (auto at = readings.begin(); at != readings.end();) {
      const auto& [step, reading] = *at++;
      const bool is_last = at == readings.end();
      const WallTime until = is_last ? end_of_series(levels, series, ends) : at->first;
      for (auto [key, count] : merged_counts(reading.counts)) {
        count.longest = std::max<Nanoseconds>(until - step, 1);
        if (is_last) {
          profile.counts.push_back(count);
          continue;
        }
        const auto [span, is_new] = spans.try_emplace(key);
        Count* before = is_new ? nullptr : &profile.earlier_levels[span->second];
        if (before != nullptr && before->weight == count.weight &&
            before->samples == count.samples &&
            before->time + static_cast<Nanoseconds>(before->longest) == step) {
          before->longest += count.longest;
        } else {
          span->second = profile.earlier_levels.size();
          profile.earlier_levels.push_back(count);
        }
      }
    }
  }
}

void LevelPlaceholders::note_readings(const Slice& slice, const Catalog& catalog) {
  readings_.clear();
  for (const Count& count : slice.counts) {
    if (!catalog.events[count.event].measure.is_level) continue;
    const Task& task = slice.tasks[count.task];
    readings_.emplace_back(count.time, Series{count.event, task.pid, task.process_start});
  }
  std::ranges::sort(readings_);
  readings_.erase(std::unique(readings_.begin(), readings_.end()), readings_.end());
}

void LevelPlaceholders::add_to(Slice& slice, const Catalog& catalog) {
  std::map<std::pair<WallTime, Series>, Count> kept;
  for (const Count& count : slice.counts) {
    if (!catalog.events[count.event].measure.is_level) continue;
    const Task& task = slice.tasks[count.task];
    kept.try_emplace({count.time, {count.event, task.pid, task.process_start}}, count);
  }
  for (const auto& reading : readings_) {
    if (const auto count = kept.find(reading); count != kept.end()) {
      copied_[reading.second] = {slice.tasks[count->second.task], count->second};
    } else if (const auto last = copied_.find(reading.second); last != copied_.end()) {
      const auto& [task, like] = last->second;
      slice.counts.push_back({.event = like.event,
                              .task = static_cast<TaskId>(slice.tasks.size()),
                              .leaf = like.leaf,
                              .time = reading.first});
      slice.tasks.push_back(task);
      copied_.erase(last);
    }
  }
}

}  // namespace oprof
