#include "daemon/collector/engine.h"

#include <fmt/format.h>
#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "daemon/collector/host.h"
#include "daemon/tasks/cgroup_moves.h"
#include "events/cpus.h"
#include "events/open.h"
#include "libop/session/directory.h"

namespace oprof {
namespace {

constexpr Nanoseconds kGovernEvery = 100 * kMillisecond;
// A commit waits this long for samples whose images are still being read, so that they keep
// their time. A dump waits for as long as reading can take.
constexpr Nanoseconds kCommitPatience = 500 * kMillisecond;
constexpr Nanoseconds kDumpPatience = 25 * kSecond;
constexpr Nanoseconds kClockStepPatience = 2 * kSecond;
constexpr Nanoseconds kLastNamesPatience = 400 * kMillisecond;
constexpr std::size_t kCountsPerSlice = 200'000;
constexpr std::size_t kProcessesOfAStorm = 5'000;
constexpr std::size_t kFewestCountsToSync = 16;
constexpr std::size_t kMostBacklog = 2;
constexpr std::size_t kEagerWaitingBytes = 2 << 20;
constexpr int kDrainingNice = -15;

std::function<Nanoseconds()> watch_cgroup_moves(const CollectorConfig& config, bool privileged) {
  const std::shared_ptr<CgroupMoves> moves = CgroupMoves::watch();
  if (moves) return [moves] { return moves->latest(); };
  // It is the simplest of our BPF programs, and so stands for all.
  if (privileged && config.log) {
    config.log(
        "BPF is not available, so brief processes have less exact CPU times, and exiting ones no "
        "user stacks");
  }
  return {};
}

ImageSettings image_settings(const CollectorConfig& config) {
  return {
      .keep_directory = config.keep_images ? SessionPaths{config.session_directory}.images() : "",
      .keep_limit = config.settings.keep_limit,
      .keep_unhurried = config.recording.expires,
      .vmlinux = config.settings.vmlinux,
      .log = config.log};
}

TaskTableConfig task_settings(const CollectorConfig& config, bool privileged) {
  const Target& target = config.target;
  return {
      .procfs = Procfs(),
      .root_pid = target.kind == Target::Kind::kSystem ? 0 : static_cast<std::uint32_t>(target.pid),
      .root_awaits_exec = target.kind == Target::Kind::kCommand,
      .pid_zero_is_idle = in_initial_pid_namespace(),
      .last_cgroup_move = watch_cgroup_moves(config, privileged)};
}

Recording complete_recording(const CollectorConfig& config) {
  Recording recording = config.recording;
  recording.host = describe_host();
  recording.system_wide = config.target.kind == Target::Kind::kSystem;
  recording.separation = config.settings.separation;
  return recording;
}

bool opens_the_same(const SamplingSettings& a, const SamplingSettings& b) {
  const auto same = [](const ResolvedEvent& x, const ResolvedEvent& y) {
    // A probe's file may have been rebuilt.
    return x.spec == y.spec && x.event == y.event &&
           (x.encodings.empty() || x.encodings[0].can_be_inherited());
  };
  return a.stack_depth == b.stack_depth && a.sample_idle == b.sample_idle &&
         a.ring_budget == b.ring_budget && (a.max_overhead > 0) == (b.max_overhead > 0) &&
         std::equal(a.events.begin(), a.events.end(), b.events.begin(), b.events.end(), same);
}

}  // namespace

CollectorEngine::CollectorEngine(CollectorConfig config)
    : config_(std::move(config)),
      scope_{.cpus = online_cpus(),
             // Without the right, the whole system is still tried, for the kernel's refusal.
             .privileged = config_.target.kind == Target::Kind::kSystem || may_profile_system(),
             .list_threads =
                 [this] {
                   std::vector<pid_t> threads;
                   call([&] { threads = recorder_.target_threads(); });
                   return threads;
                 }},
      images_(image_settings(config_)),
      recorder_(
          images_, task_settings(config_, scope_.privileged),
          /*workers=*/static_cast<unsigned>(std::min<std::size_t>(scope_.cpus.size() / 8, 15))),
      feed_(config_.target, scope_),
      writer_(
          SessionPaths{config_.session_directory}.current(), complete_recording(config_),
          [this](const std::string& line) { log(line); }, config_.after_seal) {
  wake_.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!wake_) throw os_error("cannot start the collector");
  recorder_.set_clock_offset(clock_.offset());
  const std::lock_guard lock(mutex_);
  thread_ = std::thread(&CollectorEngine::run, this);
}

CollectorEngine::~CollectorEngine() {
  stopping_ = true;
  eventfd_write(wake_.get(), 1);
  thread_.join();
}

void CollectorEngine::log(const std::string& line) const {
  if (config_.log) config_.log(line);
}

void CollectorEngine::call(const std::function<void()>& request) {
  if (!thread_.joinable() || std::this_thread::get_id() == thread_.get_id()) return request();
  std::future<void> done;
  {
    const std::lock_guard lock(mutex_);
    request_ = std::packaged_task<void()>([&] {
      request();
      publish();
    });
    done = request_.get_future();
  }
  eventfd_write(wake_.get(), 1);
  done.get();
}

void CollectorEngine::run() {
  // A ring of stack copies lasts a quarter of a second, also on a machine that is overloaded.
  setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), kDrainingNice);
  while (!stopping_) {
    std::packaged_task<void()> request;
    {
      const std::lock_guard lock(mutex_);
      request = std::move(request_);
    }
    if (request.valid()) request();
    try {
      if (sleep(recorder_.waiting_bytes() > kEagerWaitingBytes)) step();
    } catch (const std::exception& failure) {
      log(fmt::format("sampling has stopped: {}", failure.what()));
      failure_ = std::current_exception();
      sampling_ = false;
      if (sampler_) sampler_->rings().set_enabled(false);
      publish();
    }
  }
}

RoundPace::Plan CollectorEngine::plan_round() const {
  return pace_.plan({.whole_system = config_.target.kind == Target::Kind::kSystem,
                     .command_lines = config_.settings.command_lines,
                     .doorbell_listens = feed_.is_quiet(),
                     .has_other_work = !sampler_->sources().empty() || recorder_.has_waiting(),
                     .commit_due = commit_due_,
                     .time_to_fill = sampler_->time_to_fill(),
                     .samples_per_second = sampler_->known_samples_per_second()});
}

// An image that becomes ready is worth a wake-up of its own only if many samples wait for it.
bool CollectorEngine::sleep(bool eager_for_images) {
  enum Reason : unsigned {
    kWake = 1,
    kCpus = 2,
    kImages = 4,
    kDoorbell = 8,
    kRingFills = 16,
    kClock = 32
  };
  std::vector<Sleeper::Watch> watched = {
      {wake_.get(), kWake}, {cpu_watch_.fd(), kCpus}, {clock_.fd(), kClock}};
  const auto watch = [&](const std::vector<int>& descriptors, Reason reason) {
    for (const int fd : descriptors) watched.push_back({fd, reason});
  };
  Nanoseconds timeout = kSecond;
  if (sampling_) {
    const RoundPace::Plan plan = plan_round();
    if (feed_.doorbell()) watch(feed_.doorbell()->poll_descriptors(), kDoorbell);
    watch(feed_.rings().poll_descriptors(), kRingFills);
    for (const auto& source : sampler_->sources()) watch(source->poll_descriptors(), kRingFills);
    if (plan.watch_samples) watch(sampler_->rings().poll_descriptors(), kRingFills);
    timeout = std::max<Nanoseconds>(plan.due - record_clock_now(), 0);
  }
  if (eager_for_images) watch({images_.ready_fd()}, kImages);
  const bool rang = sleeper_.watch(watched) && feed_.is_quiet() && feed_.rings().has_unread();
  const unsigned reasons = rang ? unsigned{kDoorbell} : sleeper_.sleep(timeout);

  eventfd_t ignored = 0;
  if ((reasons & kWake) != 0) eventfd_read(wake_.get(), &ignored);
  if ((reasons & kClock) != 0) clock_.acknowledge();
  if ((reasons & kImages) != 0) recorder_.retry_waiting();
  if ((reasons & kCpus) != 0) follow_cpus(cpu_watch_.take_changed_cpus());
  if (!sampling_) {
    images_.dispatch();
    return false;
  }
  if ((reasons & kDoorbell) != 0 && feed_.is_quiet()) {
    feed_.answer_doorbell();
    pace_.doorbell_rang(record_clock_now());
  }
  return reasons == 0 || (reasons & (kRingFills | kClock)) != 0 ||
         record_clock_now() >= plan_round().due;
}

void CollectorEngine::round(bool settle, Handover* handover) {
  feed_.drain(batch_);
  horizon_ = batch_.time.end;
  const std::size_t task_records = batch_.records.size();
  sampler_->drain(batch_, settle, handover);
  const std::uint64_t execs_before = recorder_.exec_count();
  recorder_.record(batch_);
  sampler_->release(batch_, handover);
  feed_.release(batch_, task_records);
  pace_.round_ended({.horizon = horizon_,
                     .task_records = task_records,
                     .execs = recorder_.exec_count() - execs_before,
                     .samples = batch_.records.size() - task_records,
                     .cpus = scope_.cpus.size()});
  recorder_.end_batch(batch_,
                      {.more_coming = task_records != 0, .exec_storm = pace_.in_exec_storm()});
  trim_due_ = trim_due_ || recorder_.waiting_bytes() > kEagerWaitingBytes;
}

void CollectorEngine::step() {
  if (const std::optional<WallTime> offset = clock_.find_step()) return cross_clock_step(*offset);
  pollfd ready{images_.ready_fd(), POLLIN, 0};
  if (recorder_.has_waiting() && poll(&ready, 1, 0) > 0) recorder_.retry_waiting();
  const Nanoseconds overdue = record_clock_now() - commit_due_;
  const bool due = overdue >= kCommitPatience ||
                   (overdue >= 0 && !recorder_.has_waiting(horizon_)) ||
                   recorder_.open_counts() >= kCountsPerSlice;
  const bool commits = due && writer_.status().backlog < kMostBacklog;
  const bool first_since_due = horizon_ < commit_due_;
  round(/*settle=*/commits);
  if (first_since_due && record_clock_now() - commit_due_ >= kCommitPatience) {
    // We were kept away. The samples of that time have yet to wait for their images, and the
    // kernel to announce what it dropped, or both would count in the next slice's time.
    commit_due_ = horizon_;
  } else if (commits) {
    const bool seals = writer_.status().segment_is_full;
    commit(horizon_, /*exact_times=*/seals);
    if (seals) end_segment();
  }
  if (horizon_ - governed_at_ >= kGovernEvery) govern();
}

// A sample that still waits for its image must not be counted on the other side of the step.
void CollectorEngine::cross_clock_step(WallTime offset) {
  round(/*settle=*/true);
  const Nanoseconds step = horizon_;
  const MachineTimes times = Procfs().machine_times();
  recorder_.hold_back_after(step);
  await_images(kClockStepPatience);
  commit(step, /*exact_times=*/false, times);
  set_clock_offset(offset);
  recorder_.open(step);
  log("the clock was set, or the machine was suspended");
}

void CollectorEngine::set_clock_offset(WallTime offset) {
  clock_.move_to(offset);
  recorder_.set_clock_offset(offset);
}

std::future<void> CollectorEngine::commit(Nanoseconds until, bool exact_times, MachineTimes times) {
  const WeightScale scale = sampler_->measure_multiplexing();
  for (const std::string& notice : sampler_->notices()) recorder_.notice(notice);
  const MachineTimes before = std::exchange(committed_times_, times);
  // The kernel's sums can step back, as when a CPU goes offline.
  const MachineTimes spent{std::max<Nanoseconds>(times.busy - before.busy, 0),
                           std::max<Nanoseconds>(times.idle - before.idle, 0)};
  // A machine that does next to nothing should not have its disk woken every few seconds.
  const bool durable = exact_times || recorder_.open_counts() >= kFewestCountsToSync;
  Commit commit = recorder_.cut(until, {scale, spent, exact_times});
  commit_due_ = until + config_.commit_interval;
  // Stacks that waited, a fork storm and an old catalog all leave holes in the heap.
  trim_due_ = trim_due_ || commit.slices.front().processes.size() > kProcessesOfAStorm;
  if (std::exchange(trim_due_, false)) writer_.run([](SessionWriter&) { malloc_trim(0); });
  return writer_.commit(std::move(commit), durable);
}

std::future<void> CollectorEngine::end_segment() {
  recorder_.end_segment();
  trim_due_ = true;
  return writer_.seal();
}

// Waits for the names of the samples so far, while the rings are still drained.
void CollectorEngine::await_images(Nanoseconds patience) {
  const Nanoseconds before = horizon_;
  while (recorder_.has_waiting(before)) {
    if (record_clock_now() - before > patience) {
      recorder_.retry_waiting(/*may_wait=*/false);
    } else if (sleep(/*eager_for_images=*/true)) {
      round();
    }
  }
}

void CollectorEngine::finish_images() {
  await_images(kDumpPatience);
  images_.begin_final();
  const Nanoseconds deadline = record_clock_now() + kLastNamesPatience;
  while (!images_.is_idle() && record_clock_now() < deadline) {
    poll(nullptr, 0, 2);
    if (sampling_) round();
  }
}

void CollectorEngine::start() {
  if (failure_) std::rethrow_exception(failure_);
  if (sampling_) return;
  follow_cpus({});
  feed_.set_enabled(true);
  feed_.set_exit_stacks(sampler_->copies_stacks());
  horizon_ = record_clock_now();
  set_clock_offset(clock_.find_step().value_or(clock_.offset()));
  recorder_.survey(horizon_);
  images_.dispatch();

  committed_times_ = Procfs().machine_times();
  horizon_ = governed_at_ = batch_.time.end = record_clock_now();
  commit_due_ = horizon_ + config_.commit_interval;
  pace_.round_ended({.horizon = horizon_});
  costs_ = measure_costs();
  recorder_.open(horizon_);
  sampler_->set_enabled(true);
  sleeper_.forget();
  sampling_ = true;
}

std::future<void> CollectorEngine::pause() {
  if (!sampling_) return dump();
  sampler_->rings().set_enabled(false);
  round(/*settle=*/true);
  const MachineTimes times = Procfs().machine_times();
  sampler_->set_enabled(false);
  feed_.set_enabled(false);
  sampling_ = false;
  finish_images();
  feed_.close_accounts(batch_);
  recorder_.record(batch_);
  feed_.set_exit_stacks(false);
  recorder_.pause();
  images_.on_pause(horizon_);
  return commit(horizon_, /*exact_times=*/true, times);
}

std::future<void> CollectorEngine::dump() {
  if (failure_) std::rethrow_exception(failure_);
  if (!sampling_) return writer_.run([](SessionWriter&) {});
  round(/*settle=*/true);
  const Nanoseconds settled = horizon_;
  finish_images();
  if (horizon_ != settled) round(/*settle=*/true);
  return commit(horizon_, /*exact_times=*/true);
}

std::unique_ptr<Sampler> CollectorEngine::open_sampler(const SamplingSettings& settings) {
  if (settings.events.empty()) throw Error("there is no event to sample");
  SamplerContext context{.target = config_.target};
  bool unchanged = false;
  call([&] {
    unchanged = sampler_ && opens_the_same(settings, config_.settings);
    context.scope = scope_;
    context.cgroup_ids = recorder_.has_cgroup_ids();
  });
  if (unchanged) return nullptr;
  context.add_event = [this](const Event& event) {
    std::uint32_t number = 0;
    call([&] { number = recorder_.add_event(event); });
    return number;
  };
  context.list_processes = [this] {
    std::vector<pid_t> processes;
    call([&] { processes = recorder_.target_processes(); });
    return processes;
  };
  return std::make_unique<Sampler>(settings, context);
}

std::unique_ptr<Sampler> CollectorEngine::apply(SamplingSettings settings,
                                                std::unique_ptr<Sampler> sampler) {
  if (sampling_) {
    round(/*settle=*/!sampler);
    if (sampler) {
      Handover handover(sampler_->rings(), sampler->rings());
      round(/*settle=*/true, &handover);
      sampler_->set_enabled(false);
    }
    commit(horizon_, /*exact_times=*/false);
  }
  if (settings.separation != config_.settings.separation) {
    end_segment();
    writer_.run([separation = settings.separation](SessionWriter& writer) {
      writer.set_separation(separation);
    });
  }
  if (settings.vmlinux != config_.settings.vmlinux) images_.set_vmlinux(settings.vmlinux);
  const bool new_budget = sampler || settings.max_overhead != config_.settings.max_overhead;
  config_.settings = std::move(settings);
  if (sampler) sampler_.swap(sampler);
  sleeper_.forget();

  images_.set_keep_limit(config_.settings.keep_limit);
  recorder_.configure(
      {.event_order = sampler_->events_as_asked(),
       .image_filter = config_.settings.image_filter,
       .keep_idle = config_.settings.sample_idle,
       .command_lines = config_.settings.command_lines,
       // A source's totals arrive as late as the next commit.
       .sample_delay = sampler_->sources().empty() ? 0 : 2 * config_.commit_interval});
  if (new_budget) {
    budget_.set_limit(config_.settings.max_overhead, sampler_->known_samples_per_second(),
                      sampler_->known_kernel_percent());
    sampler_->govern(kSecond, budget_.slowdown());
  }
  if (sampling_ && sampler) {
    feed_.set_exit_stacks(sampler_->copies_stacks());
    sampler_->set_enabled(true);
  }
  return sampler;
}

}  // namespace oprof
