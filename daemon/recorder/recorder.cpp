#include "daemon/recorder/recorder.h"

#include <algorithm>
#include <utility>

namespace oprof {

Recorder::Recorder(ImageRegistry& images, TaskTableConfig tasks, unsigned workers)
    : images_(images),
      tasks_(with_images(std::move(tasks), images)),
      tracker_(tasks_, images, events_),
      unwinders_(images, workers),
      waiting_(workers + 1) {}

void Recorder::record(Batch& batch) {
  tracker_.begin(batch);
  while (tracker_.next(samples_, unwinders_.best_batch_size())) process_samples(/*may_wait=*/true);
  for (const ThreadAccount& account : batch.accounts) tasks_.on_account(account);
  images_.dispatch();
}

void Recorder::process_samples(bool may_wait) {
  unwinders_.unwind(samples_, may_wait,
                    [this](std::span<Sample> samples, std::span<const Unwinding> unwound) {
                      count(samples, unwound);
                    });
  samples_.clear();
}

void Recorder::count(std::span<Sample> samples, std::span<const Unwinding> unwound) {
  wanted_.clear();
  stacks_.clear();
  for (std::size_t index = 0; index < samples.size(); ++index) {
    Sample& sample = samples[index];
    const bool ready = unwound[index].ready && sample.raw.time <= held_after_;
    if (ready ? counts_.is_full() : waiting_.is_full()) {
      counts_.lose({LossCause::kBacklog, sample.samples()}, {sample.raw.time, sample.raw.time});
    } else if (!ready) {
      waiting_.add(std::move(sample));
    } else if (filter_.passes(unwound[index].frames)) {
      wanted_.push_back(&sample);
      stacks_.push_back(&unwound[index].frames);
    }
  }
  interned_.resize(stacks_.size());
  interner_.intern(stacks_, catalog_, interned_);
  for (std::size_t index = 0; index < wanted_.size(); ++index) {
    counts_.add(*wanted_[index], *stacks_[index], interned_[index]);
  }
}

void Recorder::retry_waiting(bool may_wait) {
  images_.clear_ready();
  for (Sample& sample : waiting_.take()) {
    samples_.push_back(std::move(sample));
    if (samples_.size() >= kMostSamplesAtOnce) process_samples(may_wait);
  }
  process_samples(may_wait);
  images_.dispatch();
}

void Recorder::end_batch(const Batch& batch, TaskOutlook outlook) {
  for (const auto& [loss, time] : batch.losses) counts_.lose(loss, time);
  for (const std::string& sentence : batch.notices) notice(sentence);
  tasks_.tidy(batch.time.end, outlook);
}

void Recorder::open(Nanoseconds time) {
  counts_.open(time);
  if (std::exchange(held_after_, kNever) != kNever) retry_waiting();
}

Commit Recorder::cut(Nanoseconds time, const CutOptions& options) {
  interner_.name_locations(catalog_);
  filter_.forget_images();
  images_.forget_unused();
  for (const std::string& sentence : images_.take_notices()) notice(sentence);
  Slice facts{.processes = tasks_.take_processes(std::exchange(segment_is_new_, false),
                                                 options.exact_cpu_times),
              .busy_time = options.times.busy,
              .idle_time = options.times.idle};
  std::vector<Slice> slices = counts_.cut(time, options.scale, std::move(facts));
  return {catalog_.take_growth(), std::move(slices)};
}

void Recorder::end_segment() {
  catalog_ = {};
  interner_.catalog_replaced();
  segment_is_new_ = true;
}

std::uint32_t Recorder::add_event(const Event& event) {
  const auto number = std::ranges::find(events_, event) - events_.begin();
  if (number == std::ssize(events_)) {
    events_.push_back(event);
    counts_.on_new_event();
  }
  return static_cast<std::uint32_t>(number);
}

void Recorder::configure(const RecorderSettings& settings) {
  tasks_.set_command_lines(settings.command_lines);
  tasks_.set_linger(settings.sample_delay + kSecond);
  tracker_.configure(settings.keep_idle, /*has_late_samples=*/settings.sample_delay != 0);
  filter_ = ImageFilter(settings.image_filter);
  counts_.set_event_order(settings.event_order);
}

void Recorder::set_clock_offset(WallTime offset) {
  tasks_.set_clock_offset(offset);
  counts_.set_clock_offset(offset);
}

}  // namespace oprof
