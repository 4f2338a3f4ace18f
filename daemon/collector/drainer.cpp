#include "daemon/collector/drainer.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace oprof {
namespace {

constexpr Nanoseconds kLastNamesPatience = 400 * kMillisecond;
constexpr std::chrono::milliseconds kRoundWhileAside{10};
constexpr std::size_t kEagerWaitingBytes = 2 << 20;

}  // namespace

Drainer::Drainer(Parts parts, const RingScope& scope)
    : parts_(parts), feed_(parts.config.target, scope), cpus_(scope.cpus) {
  aside_.start();
}

void Drainer::follow_tasks() {
  feed_.set_enabled(true);
  feed_.set_exit_stacks(sources_.traits.copies_stacks);
}

Nanoseconds Drainer::start() {
  batch_.time.end = monotonic_now();
  pace_.round_ended({.horizon = horizon()});
  for (const auto& source : sources_.all) source->start();
  sleeper_.forget();
  sampling_ = true;
  return horizon();
}

void Drainer::stop(bool failed) {
  sampling_ = false;
  for (const auto& source : sources_.all) source->stop({});
  if (failed) return;
  round(/*settle=*/true);
  feed_.set_enabled(false);
}

void Drainer::close_accounts() {
  feed_.close_accounts(batch_);
  parts_.recorder.record(batch_);
  feed_.set_exit_stacks(false);
}

void Drainer::hand_over(const SourceSet& next) {
  round();
  for (const auto& source : sources_.all) source->stop(next.all);
  round(/*settle=*/true);
}

void Drainer::swap_sources(SourceSet& other) {
  std::swap(sources_, other);
  sleeper_.forget();
  if (!sampling_) return;
  feed_.set_exit_stacks(sources_.traits.copies_stacks);
  for (const auto& source : sources_.all) source->start();
}

RoundPace::Plan Drainer::plan_round() const {
  return pace_.plan(
      {.whole_system = parts_.config.target.kind == Target::Kind::kSystem,
       .command_lines = parts_.config.settings.command_lines,
       .doorbell_listens = feed_.is_quiet(),
       .has_other_work = sources_.traits.needs_polling || parts_.recorder.has_waiting(),
       .commit_due = parts_.committer.due(),
       .time_to_fill = sources_.traits.time_to_fill,
       .samples_per_second = sources_.traits.samples_per_second});
}

// An image that becomes ready is worth a wake-up of its own only if many samples wait for it.
bool Drainer::sleep(bool eager_for_images) {
  enum Reason : unsigned {
    kWake = 1,
    kCpus = 2,
    kImages = 4,
    kDoorbell = 8,
    kRingFills = 16,
    kClock = 32
  };
  std::vector<Sleeper::Watch> watched = {
      {parts_.wake_fd, kWake}, {cpu_watch_.fd(), kCpus}, {parts_.clock.fd(), kClock}};
  const auto watch = [&](const std::vector<int>& descriptors, Reason reason) {
    for (const int fd : descriptors) watched.push_back({fd, reason});
  };
  Nanoseconds timeout = kSecond;
  if (sampling_) {
    const RoundPace::Plan plan = plan_round();
    if (feed_.doorbell()) watch(feed_.doorbell()->poll_descriptors(), kDoorbell);
    watch(feed_.rings().poll_descriptors(), kRingFills);
    watch({feed_.exit_stacks_fd()}, kRingFills);
    for (const auto& source : sources_.all) {
      watch({source->doorbell_fd()}, kRingFills);
      if (plan.watch_samples || source->traits().time_to_fill == 0) {
        watch(source->poll_descriptors(), kRingFills);
      }
    }
    timeout = std::max<Nanoseconds>(plan.due - monotonic_now(), 0);
  }
  if (eager_for_images || parts_.recorder.waiting_bytes() > kEagerWaitingBytes) {
    watch({parts_.images.ready_fd()}, kImages);
  }
  const bool rang = sleeper_.watch(watched) && feed_.is_quiet() && feed_.rings().has_unread();
  const unsigned reasons = rang ? unsigned{kDoorbell} : sleeper_.sleep(timeout);

  eventfd_t ignored = 0;
  if ((reasons & kWake) != 0) eventfd_read(parts_.wake_fd, &ignored);
  if ((reasons & kClock) != 0) parts_.clock.acknowledge();
  if ((reasons & kImages) != 0) parts_.recorder.retry_waiting();
  if ((reasons & kCpus) != 0) cpu_watch_.add_changed_cpus(dead_cpus_);
  if (!sampling_) {
    parts_.images.dispatch();
    return false;
  }
  if ((reasons & kDoorbell) != 0 && feed_.is_quiet()) {
    feed_.answer_doorbell();
    pace_.doorbell_rang(monotonic_now());
  }
  return reasons == 0 || (reasons & (kRingFills | kClock)) != 0 ||
         monotonic_now() >= plan_round().due;
}

void Drainer::round(bool settle) {
  Recorder& recorder = parts_.recorder;
  feed_.drain(batch_);
  const std::size_t task_records = batch_.records.size();
  batch_.watermark = horizon();
  for (const auto& source : sources_.all) {
    batch_.watermark = std::min(batch_.watermark, source->drain(batch_, settle));
  }
  const std::uint64_t execs_before = recorder.exec_count();
  recorder.record(batch_);
  for (const auto& source : sources_.all) source->release(batch_);
  feed_.release(batch_, task_records);
  pace_.round_ended({.horizon = horizon(),
                     .task_records = task_records,
                     .execs = recorder.exec_count() - execs_before,
                     .samples = batch_.records.size() - task_records,
                     .cpus = cpus_.size()});
  recorder.end_batch(batch_, {.exec_storm = pace_.in_exec_storm(), .settle = settle});
  if (recorder.waiting_bytes() > kEagerWaitingBytes) parts_.committer.trim_heap_later();
}

void Drainer::await_images(Nanoseconds before, bool others_are_held) {
  constexpr std::size_t kMostHeldBytes = 16 << 20;
  while (parts_.recorder.has_waiting(before)) {
    const bool is_crowded = others_are_held && parts_.recorder.waiting_bytes() > kMostHeldBytes;
    const Nanoseconds patience = is_crowded ? 2 * kSecond : kLongestImageWait;
    if (monotonic_now() - before > patience) {
      parts_.recorder.retry_waiting(/*may_wait=*/false);
    } else if (sleep(/*eager_for_images=*/true)) {
      round();
    }
  }
}

void Drainer::finish_images() {
  await_images(horizon(), /*others_are_held=*/false);
  parts_.images.begin_final();
  const Nanoseconds deadline = monotonic_now() + kLastNamesPatience;
  while (!parts_.images.is_idle() && monotonic_now() < deadline) {
    poll(nullptr, 0, 2);
    if (sampling_) round();
  }
}

void Drainer::run_aside(const std::function<void()>& work) {
  std::future<void> done = aside_.post(work);
  try {
    while (sampling_ && done.wait_for(kRoundWhileAside) == std::future_status::timeout) round();
  } catch (...) {
    done.wait();  // It uses the caller's variables.
    throw;
  }
  done.get();
}

void Drainer::look_for_dead_cpus() {
  for (const int cpu : feed_.rings().find_dead_cpus()) dead_cpus_.push_back(cpu);
}

void Drainer::follow_cpus(const std::vector<int>& online) {
  const CpuChange change{online, std::exchange(dead_cpus_, {})};
  const bool has_dead = feed_.rings().scope().privileged && !change.dead.empty();
  if (!has_dead && online == cpus_ && online == feed_.rings().cpus()) return;
  if (sampling_) round();
  std::vector<std::string> notices;
  feed_.rings().follow_cpus(change, notices);
  for (const auto& source : sources_.all) source->follow_cpus(change, notices);
  if (feed_.doorbell()) feed_.doorbell()->follow_cpus(change, notices);
  for (const std::string& notice : notices) parts_.recorder.notice(notice);
  cpus_ = online;
  sleeper_.forget();
  // Tasks ran on a returning CPU before we listened there.
  if (sampling_) parts_.recorder.distrust_tasks(monotonic_now());
}

}  // namespace oprof
