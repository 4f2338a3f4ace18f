#include "daemon/recorder/trace_sink.h"

#include <algorithm>
#include <utility>

#include "libop/model/call_labels.h"

namespace oprof {

Task TraceSink::task_of(const TaskIdentity& identity, ImageId application) {
  return {.pid = identity.pid,
          .tid = identity.tid,
          .process_start = identity.process_start,
          .application = application,
          .comm = parts_.catalog.string(identity.comm),
          .cgroup = parts_.catalog.string(path_in(identity.cgroup))};
}

void TraceSink::add_event(TraceEvent event, TaskIdentity& task, InternedSample stack,
                          TracePacker& packer) {
  if (!knows(task)) {
    task.trace_task = first_task_ + tasks_.size();
    tasks_.push_back(task_of(task, stack.application));
  }
  if (packer_.bytes() - bytes_before_ >= settings_.limit) {
    return lose({LossCause::kSizeLimit, 1}, {event.end(), event.end()});
  }
  event.begin += clock_offset_;
  event.task = static_cast<TaskId>(task.trace_task - first_task_);
  event.leaf = stack.leaf;
  event.callers = stack.callers;
  if (stack.application != kUnmappedImage) tasks_[event.task].application = stack.application;
  packer.add(event);
  ++totals_.traced;
}

void TraceSink::add(const TraceRecord& record, TaskIdentity& task, InternedSample stack) {
  if (!settings_) return;
  const TraceName& name = *record.name;
  if (std::exchange(name.catalog, catalog_) != catalog_) {
    name.text_id = parts_.catalog.string(name.text);
    name.labels_id = parts_.catalog.label(name.labels);
  }
  add_event({.begin = record.end - record.duration,
             .duration = record.duration,
             .value = record.value,
             .name = name.text_id,
             .label = name.labels_id,
             .cpu = record.cpu,
             .kind = name.kind,
             .has_value = record.has_value,
             .unfinished = record.unfinished},
            task, stack, record.provisional ? provisional_ : packer_);
}

bool TraceSink::take(const Sample& sample, const Frames&, FinishedSample& finished) {
  if (sample.introduces >= first_task_) {
    Task& task = tasks_[sample.introduces - first_task_];
    const ImageId found = finished.stack.application;
    task = task_of(*sample.task, found != kUnmappedImage ? found : task.application);
  } else if (sample.traced) {
    add(*sample.traced, *sample.task, finished.stack);
  } else if (settings_ && !sample.is_for_trace()) {
    add_copy(sample, finished);
  }
  return sample.is_for_trace();
}

void TraceSink::add_copy(const Sample& original, const FinishedSample& sample) {
  const Event& source = parts_.events[sample.event];
  // The trace has these three in full, and their samples are sums.
  const bool is_there = source.kind == EventKind::kOffCpu ||
                        source.kind == EventKind::kSyscallTime ||
                        source.kind == EventKind::kIrqTime;
  const bool happened = sample.samples != 0 || original.tells_time_only;
  if (is_there || source.measure.is_level || !happened) return;
  const bool lasts = source.kind == EventKind::kCallTime || source.measures_waiting();
  // Waits are summed only when their ring is all but full.
  if (lasts && sample.samples > 1) {
    return lose({LossCause::kRingFull, sample.samples},
                {sample.time - sample.duration, sample.time});
  }
  const auto duration = lasts ? std::max<Nanoseconds>(sample.duration, sample.longest) : 0;
  const bool has_value = !lasts || !source.weighs_time();
  add_event({.begin = sample.time - duration,
             .duration = duration,
             .value = has_value ? static_cast<std::int64_t>(sample.weight) : 0,
             .name = parts_.catalog.string(source.name),
             .label = sample.labels,
             .cpu = sample.cpu,
             .kind = !lasts                      ? TraceKind::kSample
                     : source.measures_waiting() ? TraceKind::kWait
                                                 : TraceKind::kCall,
             .has_value = has_value,
             .unfinished = original.wait && find_label(original.wait->labels, kUnfinishedKey)},
            *sample.task, sample.stack, packer_);
}

void TraceSink::lose(Loss loss, TimeRange time) {
  constexpr Nanoseconds kNearestGaps = 10 * kMillisecond;
  const bool of_events =
      loss.cause != LossCause::kTaskRecords && loss.cause != LossCause::kHeapFrees;
  if (!settings_ || loss.count == 0 || !of_events) return;
  // A trace has only exact events, and a remedy of its own.
  if (loss.cause == LossCause::kExactEvents) loss.cause = LossCause::kRingFull;
  add_loss(totals_.trace_losses, loss);
  const TimeRange range{time.begin + clock_offset_,
                        std::max(time.end, time.begin + 1) + clock_offset_};
  const auto last = std::find_if(gaps_.rbegin(), gaps_.rend(),
                                 [&](const TraceGap& gap) { return gap.loss.cause == loss.cause; });
  if (last == gaps_.rend() ||
      (range.begin > last->range.end + kNearestGaps && loss.cause != LossCause::kSizeLimit)) {
    return gaps_.push_back({range, loss});
  }
  last->range = last->range.spanning(range);
  last->loss.count += loss.count;
}

void TraceSink::end_batch(const Batch& batch) {
  for (const TraceGap& gap : batch.trace.gaps) lose(gap.loss, gap.range);
}

void TraceSink::after_cut(Commit& commit) {
  TracePart part = packer_.take();
  first_task_ += tasks_.size();
  part.tasks = std::exchange(tasks_, {});
  part.gaps = std::exchange(gaps_, {});
  part.range = commit.slices.front().range.spanning(commit.slices.back().range);
  // A ring that has given no record yet cannot say since when it has been dropping them.
  for (TraceGap& gap : part.gaps) {
    gap.range.begin = std::min(std::max(gap.range.begin, part.range.begin), gap.range.end - 1);
  }
  commit.going_on = provisional_.take().blocks;
  if (settings_.window != 0) bytes_before_ = packer_.bytes();
  if (settings_) commit.trace = std::move(part);
}

}  // namespace oprof
