#include "daemon/recorder/recorder.h"

#include <algorithm>
#include <utility>

#include "daemon/recorder/callee_times.h"
#include "daemon/recorder/live_heaps.h"
#include "daemon/recorder/trace_sink.h"

namespace oprof {
namespace {

constexpr Nanoseconds kSurveyPatience = kSecond;

}  // namespace

Recorder::Recorder(ImageRegistry& images, TaskTableConfig tasks, unsigned workers,
                   unsigned waiting_rooms)
    : images_(images),
      tasks_(std::move(tasks), images),
      unwinders_(images, workers),
      waiting_(waiting_rooms) {
  const SinkParts parts{events_, tasks_, interner_, catalog_, counts_};
  sinks_.push_back(std::make_unique<LiveHeaps>(parts));
  sinks_.push_back(std::make_unique<CalleeTimes>(parts));
  auto trace = std::make_unique<TraceSink>(parts, totals_);
  tracker_.set_trace(*(trace_ = trace.get()));
  sinks_.push_back(std::move(trace));
}

void Recorder::record(Batch& batch) {
  if (survey_.take_answers(batch.time.end)) retry_incomplete();
  tracker_.begin(batch);
  while (tracker_.next(samples_, unwinders_.best_batch_size())) process_samples(/*may_wait=*/true);
  images_.dispatch();
}

// The way of the tracked samples, from here to the sink.
void Recorder::process_samples(bool may_wait) {
  if (may_wait) {
    std::erase_if(samples_, [this](Sample& sample) {
      if (!sample.missing) return false;
      put_aside(std::move(sample));
      return true;
    });
  }
  unwinders_.unwind(samples_, may_wait, [&](auto samples, auto unwound) {
    select(samples, unwound, may_wait);
    interner_.intern(stacks_, catalog_, interned_);
    for (std::size_t index = 0; index < wanted_.size(); ++index) {
      const Sample& sample = *wanted_[index];
      if (sample.wait && sample.wait->is_for_label) {
        wait_labels_.keep_stack(*sample.wait, interned_[index], catalog_);
      } else {
        deliver(sample, *stacks_[index], finish(sample, *stacks_[index], interned_[index]));
      }
    }
  });
  samples_.clear();
}

// Those that go on now.
void Recorder::select(std::span<Sample> samples, std::span<const Unwinding> unwound,
                      bool may_wait) {
  wanted_.clear();
  stacks_.clear();
  for (std::size_t index = 0; index < samples.size(); ++index) {
    Sample& sample = samples[index];
    if (!unwound[index].ready || sample.raw.time > held_after_ ||
        (may_wait && sample.wait && WaitLabels::are_awaited(sample))) {
      put_aside(std::move(sample));
    } else if (counts_.is_full()) {
      drop(sample);
    } else if (sample.is_for_trace() || filter_.passes(unwound[index].frames)) {
      wanted_.push_back(&sample);
      stacks_.push_back(&unwound[index].frames);
    }
  }
  interned_.resize(stacks_.size());
}

FinishedSample Recorder::finish(const Sample& sample, const Frames& frames, InternedSample stack) {
  FinishedSample finished{.time = sample.raw.time,
                          .event = sample.event,
                          .task = sample.task.get(),
                          .cpu = sample.cpu,
                          .stack = stack,
                          .samples = sample.samples(),
                          .weight = sample.weight};
  totals_.events[sample.event].samples += finished.samples;
  totals_.events[sample.event].weight += sample.weight;
  totals_.samples += finished.samples;
  if (const WaitDetail* wait = sample.wait.get()) {
    if (!wait->has_place) {
      const StackEnd end = sample.raw.stack_is_lost ? StackEnd::kStackLost : StackEnd::kNotRecorded;
      finished.stack = {.callers = stack_root(end), .application = stack.application};
    }
    finished.duration = wait->span;
    finished.time += wait->span_after;
    finished.longest = wait->longest;
    finished.labels = wait_labels_.intern(sample, catalog_);
  } else {
    totals_.unmapped += frames.frames.front().image == nullptr ? finished.samples : 0;
    totals_.truncated += is_truncated(frames.end) ? finished.samples : 0;
  }
  return finished;
}

void Recorder::deliver(const Sample& sample, const Frames& frames, FinishedSample finished) {
  for (const auto& sink : sinks_) {
    if (sink->take(sample, frames, finished)) return;
  }
  counts_.add(finished);
}

void Recorder::put_aside(Sample sample) {
  if (waiting_.is_full()) return drop(sample);
  has_incomplete_ = has_incomplete_ || sample.missing;
  waiting_.add(std::move(sample));
}

void Recorder::drop(const Sample& sample) {
  if (sample.traced) trace_->add(*sample.traced, *sample.task);  // It loses only its stack.
  const LossCause cause = sample.wait   ? LossCause::kExactEvents
                          : sample.heap ? LossCause::kHeapAllocations
                                        : LossCause::kBacklog;
  lose({cause, sample.samples()}, {sample.raw.time, sample.raw.time});
}

void Recorder::lose(Loss loss, TimeRange time) {
  counts_.lose(loss, time);
  add_loss(totals_.losses, loss);
  for (const auto& sink : sinks_) sink->lose(loss, time);
}

void Recorder::retry_waiting(bool may_wait) {
  images_.clear_ready();
  has_incomplete_ = false;
  for (Sample& sample : waiting_.take()) {
    if (sample.missing && !tracker_.complete(sample)) continue;
    samples_.push_back(std::move(sample));
    if (samples_.size() >= kMostSamplesAtOnce) process_samples(may_wait);
  }
  process_samples(may_wait);
  images_.dispatch();
}

void Recorder::retry_incomplete() {
  if (has_incomplete_) retry_waiting();
}

void Recorder::end_batch(const Batch& batch, BatchOutlook outlook) {
  for (const auto& [loss, time] : batch.losses) lose(loss, time);
  for (const std::string& sentence : batch.notices) notice(sentence);
  survey_.ask_what_is_due(batch.time.end, outlook.exec_storm);
  if (survey_.take_answers(batch.time.end)) retry_incomplete();
  while (outlook.settle && survey_.await_answers(tasks_.config().patience)) retry_incomplete();
  for (const auto& sink : sinks_) sink->end_batch(batch);
  tasks_.forget_ended(batch.watermark);
}

void Recorder::survey(Nanoseconds now) {
  survey_.take_census(now);
  survey_.await_answers(kSurveyPatience);
  survey_.ask_what_is_due(now);
  survey_.await_answers(kSurveyPatience);
}

void Recorder::open(Nanoseconds time) {
  counts_.open(time);
  if (std::exchange(held_after_, kNever) != kNever) retry_waiting();
}

Commit Recorder::cut(Nanoseconds time, const CutOptions& options) {
  for (const auto& sink : sinks_) sink->before_cut(time);
  interner_.name_locations(catalog_);
  filter_.forget_images();
  images_.forget_unused();
  for (const std::string& sentence : images_.take_notices()) notice(sentence);
  if (!filter_.globs().empty())
    notice("--image kept only the samples of " + join(filter_.globs(), ", ") + ".");
  Slice facts{.processes = tasks_.take_processes(std::exchange(segment_is_new_, false),
                                                 options.exact_cpu_times),
              .busy_time = options.times.busy,
              .idle_time = options.times.idle};
  std::vector<Slice> slices = counts_.cut(time, options.scale, std::move(facts));
  Commit commit{catalog_.take_growth(), std::move(slices)};
  for (const auto& sink : sinks_) sink->after_cut(commit);
  return commit;
}

bool Recorder::slice_is_full() const {
  constexpr std::size_t kMostCounts = 200'000;
  constexpr std::size_t kMostProcesses = 20'000;
  return counts_.open_counts() >= kMostCounts || tasks_.changed_count() >= kMostProcesses;
}

void Recorder::end_segment() {
  catalog_ = {};
  interner_.catalog_replaced();
  wait_labels_.catalog_replaced();
  for (const auto& sink : sinks_) sink->catalog_replaced();
  segment_is_new_ = true;
}

std::uint32_t Recorder::add_event(const Event& event) {
  const auto number = std::ranges::find(events_, event) - events_.begin();
  if (number == std::ssize(events_)) {
    events_.push_back(event);
    totals_.events.emplace_back();
  }
  return static_cast<std::uint32_t>(number);
}

void Recorder::configure(const RecorderSettings& settings) {
  survey_.set_command_lines(settings.command_lines);
  tracker_.set_keep_idle(settings.keep_idle);
  filter_ = ImageFilter(settings.image_filter);
  trace_->configure(settings.trace);
  counts_.set_event_order(settings.event_order);
}

void Recorder::set_clock_offset(WallTime offset) {
  tasks_.set_clock_offset(offset);
  counts_.set_clock_offset(offset);
  trace_->set_clock_offset(offset);
}

}  // namespace oprof
