#include "daemon/recorder/loss_log.h"

#include <algorithm>
#include <utility>

#include "libop/model/steps.h"

namespace oprof {
namespace {

// Gives each part its counts, and the first the processes.
void share_out(Slice whole, std::vector<Slice>& parts) {
  for (const Count& count : whole.counts) {
    const auto is_earlier = [&](const Slice& part) { return part.range.end <= count.time; };
    std::partition_point(parts.begin(), parts.end() - 1, is_earlier)->counts.push_back(count);
  }
  for (Slice& part : parts) {
    if (!part.counts.empty()) part.tasks = whole.tasks;
  }
  parts.front().processes = std::move(whole.processes);
}

}  // namespace

// Joins `next` to the last stretch if they touch.
void LossLog::append(std::vector<Stretch>& stretches, Stretch next) {
  if (stretches.empty() || next.ticks.begin > stretches.back().ticks.end ||
      next.ticks.end < stretches.back().ticks.begin) {
    return stretches.push_back(std::move(next));
  }
  stretches.back().ticks = stretches.back().ticks.spanning(next.ticks);
  for (const Loss& loss : next.losses) add_loss(stretches.back().losses, loss);
}

void LossLog::add(Loss loss, TimeRange time) {
  if (loss.count == 0) return;
  const WallTime last = std::max(time.begin, time.end - 1);
  append(stretches_, {{round_down(time.begin, kTick), round_down(last, kTick) + kTick}, {loss}});
}

std::vector<Slice> LossLog::split(Slice whole) {
  const TimeRange range = whole.range;
  std::ranges::sort(stretches_, {}, [](const Stretch& stretch) { return stretch.ticks.begin; });
  std::vector<Stretch> lossy;
  for (Stretch& stretch : std::exchange(stretches_, {})) {
    stretch.ticks =
        range.within({std::min(stretch.ticks.begin, round_down(range.end - 1, kTick)),
                      std::max(stretch.ticks.end, round_down(range.begin, kTick) + kTick)});
    append(lossy, std::move(stretch));
  }

  std::vector<Slice> parts;
  if (lossy.empty()) {
    parts.push_back(std::move(whole));
    return parts;
  }
  WallTime reached = range.begin;
  for (Stretch& stretch : lossy) {
    if (reached < stretch.ticks.begin)
      parts.push_back(outline_of_part(whole, {reached, stretch.ticks.begin}));
    parts.emplace_back(outline_of_part(whole, stretch.ticks)).losses = std::move(stretch.losses);
    reached = stretch.ticks.end;
  }
  if (reached < range.end) parts.push_back(outline_of_part(whole, {reached, range.end}));
  share_out(std::move(whole), parts);
  return parts;
}

}  // namespace oprof
