#include "daemon/recorder/slice_builder.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace oprof {

TaskId SliceBuilder::task_id(TaskIdentity& identity, ImageId application) {
  if (identity.slice != slice_number_ || identity.application != application) {
    identity.slice = slice_number_;
    identity.application = application;
    identity.task = table_.task({.pid = identity.pid,
                                 .tid = identity.tid,
                                 .process_start = identity.process_start,
                                 .application = application,
                                 .comm = names_.string(identity.comm),
                                 .cgroup = names_.string(path_in(identity.cgroup))});
  }
  return identity.task;
}

void SliceBuilder::add(const Sample& sample, const Frames& frames, InternedSample place) {
  const std::uint64_t samples = sample.samples();
  if (sample.wait && !sample.wait->has_place) place = {.application = place.application};

  const WallTime time = std::max(sample.raw.time + clock_offset_, slice_.range.begin);
  const Count count{.event = sample.event,
                    .task = task_id(*sample.task, place.application),
                    .cpu = sample.cpu,
                    .leaf = place.leaf,
                    .callers = place.callers,
                    .time = round_down(time, kTick),
                    .samples = samples,
                    .weight = sample.weight};
  totals_.events[sample.event].samples += samples;
  totals_.events[sample.event].weight += sample.weight;
  totals_.samples += samples;
  if (sample.wait) return add_wait(count, *sample.wait, time);
  totals_.unmapped += frames.frames.front().image == nullptr ? samples : 0;
  totals_.truncated += is_truncated(frames.end) ? samples : 0;
  // Only counts of one tick can be summed, and an index of those alone stays in the cache.
  if (count.time > std::exchange(latest_tick_, std::max(latest_tick_, count.time))) {
    table_.close_counts();
  }
  table_.add(count);
}

void SliceBuilder::add_wait(Count count, const WaitDetail& wait, WallTime end) {
  count.label = names_.label(wait.labels);
  const WallTime begin = std::max(end - wait.span, slice_.range.begin);
  const auto whole = static_cast<double>(count.weight);
  for (WallTime from = begin; from < count.time; from = round_down(from, kTick) + kTick) {
    Count part = count;
    part.time = round_down(from, kTick);
    part.samples = 0;
    const double share = static_cast<double>(part.time + kTick - from) / (end - begin);
    part.weight = std::min(count.weight, static_cast<std::uint64_t>(whole * share));
    count.weight -= part.weight;
    if (part.weight != 0) table_.add(part);
  }
  count.longest = wait.longest;
  table_.add(count);
}

void SliceBuilder::lose(Loss loss, TimeRange time) {
  losses_.add(loss, {time.begin + clock_offset_, time.end + clock_offset_});
  add_loss(totals_.losses, loss);
}

std::vector<Slice> SliceBuilder::cut(Nanoseconds time, const WeightScale& scale, Slice facts) {
  Slice slice = std::exchange(slice_, {});
  table_.restart();
  slice_.counts.reserve(2 * slice.counts.size());  // Room that stays unused costs no page.
  latest_tick_ = 0;
  ++slice_number_;
  open(time);
  slice.range.end = std::max(slice_.range.begin, slice.range.begin + 1);

  std::vector<EventId> ids(events_.size(), ~EventId{0});
  for (const std::uint32_t event : event_order_) ids[event] = names_.event(events_[event]);
  const WallTime last_tick = round_down(slice.range.end - 1, kTick);
  for (Count& count : slice.counts) {
    if (scale) count.weight = std::llround(count.weight * scale(count.event, count.cpu));
    if (ids[count.event] == ~EventId{0}) ids[count.event] = names_.event(events_[count.event]);
    count.event = ids[count.event];
    count.time = std::min(count.time, last_tick);
  }
  slice.processes = std::move(facts.processes);
  slice.busy_time = facts.busy_time;
  slice.idle_time = facts.idle_time;
  return losses_.split(std::move(slice));
}

}  // namespace oprof
