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

void SliceBuilder::add(const FinishedSample& sample) {
  const WallTime time = std::max(sample.time + clock_offset_, slice_.range.begin);
  Count count{.event = sample.event,
              .task = task_id(*sample.task, sample.stack.application),
              .cpu = sample.cpu,
              .leaf = sample.stack.leaf,
              .callers = sample.stack.callers,
              .label = sample.labels,
              .time = round_down(time, kTick),
              .samples = sample.samples,
              .weight = sample.weight,
              .longest = sample.longest};
  if (sample.duration != 0) {
    spread(count, {std::max(time - sample.duration, slice_.range.begin), time});
  } else if (count.time > std::exchange(latest_tick_, std::max(latest_tick_, count.time))) {
    // Only counts of one tick can be summed, and an index of those alone stays in the cache.
    table_.close_counts();
  }
  table_.add(count);
}

// Moves the earlier ticks' shares of the weight into counts of their own.
void SliceBuilder::spread(Count& count, TimeRange time) {
  const auto whole = static_cast<double>(count.weight);
  for (WallTime from = time.begin; from < count.time; from = round_down(from, kTick) + kTick) {
    Count part = count;
    part.time = round_down(from, kTick);
    part.samples = part.longest = 0;
    const double share = static_cast<double>(part.time + kTick - from) / (time.end - time.begin);
    part.weight = std::min(count.weight, static_cast<std::uint64_t>(whole * share));
    count.weight -= part.weight;
    if (part.weight != 0) table_.add(part);
  }
}

void SliceBuilder::lose(Loss loss, TimeRange time) {
  losses_.add(loss, {time.begin + clock_offset_, time.end + clock_offset_});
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
  for (const std::uint32_t event : event_order_) {
    ids[event] = names_.event(events_[event]);
    slice.events.push_back(events_[event].setting());
  }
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
