#include "daemon/pipeline/aggregator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "daemon/code/code_image.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

// Reached only while the disk hangs and no slice can be handed over.
constexpr std::size_t kMostOpenCounts = 2'000'000;

}  // namespace

std::uint32_t Aggregator::add_event(const Event& event) {
  const auto number = std::find(events_.begin(), events_.end(), event) - events_.begin();
  if (number == std::ssize(events_)) {
    events_.push_back(event);
    totals_.events.emplace_back();
  }
  return static_cast<std::uint32_t>(number);
}

void Aggregator::set_image_filter(std::vector<std::string> globs) {
  filter_ = std::move(globs);
  filter_verdicts_.clear();
}

// Asked before interning, which would store the names and keep the binary of a dropped sample.
bool Aggregator::passes_filter(const CodeImage* image) {
  if (image == nullptr) return false;
  const auto [verdict, fresh] = filter_verdicts_.try_emplace(image);
  if (fresh) {
    const std::string path = image->describe().path;
    verdict->second = std::any_of(filter_.begin(), filter_.end(), [&](const std::string& glob) {
      return glob == path || glob_matches(glob, path);
    });
  }
  return verdict->second;
}

TaskId Aggregator::task_id(TaskIdentity& identity, ImageId application) {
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

bool Aggregator::is_wanted(const Job& job, const Frames& frames) {
  if (slice_.counts.size() >= kMostOpenCounts) {
    lose(job);
    return false;
  }
  return filter_.empty() || passes_filter(frames.application) ||
         passes_filter(frames.frames.front().image);
}

void Aggregator::add(std::span<const Job> jobs, std::span<const Unwinding> unwound) {
  wanted_jobs_.clear();
  wanted_frames_.clear();
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    if (!unwound[index].ready || !is_wanted(jobs[index], unwound[index].frames)) continue;
    wanted_jobs_.push_back(&jobs[index]);
    wanted_frames_.push_back(&unwound[index].frames);
  }
  places_.resize(wanted_jobs_.size());
  interner_.intern(wanted_frames_, names_, places_);
  for (std::size_t index = 0; index < places_.size(); ++index) {
    count(*wanted_jobs_[index], *wanted_frames_[index], places_[index]);
  }
}

void Aggregator::count(const Job& job, const Frames& frames, InternedSample place) {
  const std::uint64_t samples = job.samples();
  if (job.wait && !job.wait->has_place) place = {.application = place.application};

  const WallTime time = std::max(job.raw.time + clock_offset_, slice_.range.begin);
  const Count count{.event = job.event,
                    .task = task_id(*job.task, place.application),
                    .cpu = job.cpu,
                    .leaf = place.leaf,
                    .callers = place.callers,
                    .time = round_down(time, kTick),
                    .samples = samples,
                    .weight = job.weight};
  totals_.events[job.event].samples += samples;
  totals_.events[job.event].weight += job.weight;
  totals_.samples += samples;
  if (job.wait) return add_wait(count, *job.wait, time);
  totals_.unmapped += frames.frames.front().image == nullptr ? samples : 0;
  totals_.truncated += is_truncated(frames.end) ? samples : 0;
  // Only counts of one tick can be summed, and an index of those alone stays in the cache.
  if (count.time > std::exchange(latest_tick_, std::max(latest_tick_, count.time))) {
    table_.close_counts();
  }
  table_.add(count);
}

void Aggregator::add_wait(Count count, const WaitDetail& wait, WallTime end) {
  count.label = names_.label({names_.string(wait.subject), names_.string(wait.peer), wait.failed});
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

void Aggregator::lose(Loss loss, TimeRange time) {
  losses_.add(loss, {time.begin + clock_offset_, time.end + clock_offset_});
  add_loss(slice_.losses, loss);
  add_loss(totals_.losses, loss);
}

Slice Aggregator::cut(Nanoseconds time, const WeightScale& scale) {
  interner_.name_locations(names_);
  images_.forget_unused();
  for (const std::string& sentence : images_.take_notices()) notice(sentence);
  filter_verdicts_.clear();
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
  return slice;
}

void Aggregator::replace_catalog() {
  names_ = {};
  interner_.catalog_replaced();
}

}  // namespace oprof
