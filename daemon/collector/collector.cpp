#include "daemon/collector/collector.h"

#include <fmt/format.h>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "daemon/rings/own_hits.h"
#include "daemon/tasks/cgroup_moves.h"
#include "daemon/tasks/cgroup_names.h"
#include "daemon/tasks/procfs_reader.h"
#include "events/cpus.h"
#include "events/machine.h"
#include "events/open.h"
#include "events/this_host.h"
#include "libop/base/files.h"
#include "libop/base/held_signals.h"
#include "libop/base/text.h"
#include "libop/session/directory.h"

namespace oprof {
namespace {

constexpr Nanoseconds kUpkeepEvery = kSecond;
constexpr std::chrono::seconds kReadingsPatience{1};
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
      .vmlinux = config.settings.vmlinux,
      .log = config.log};
}

TaskTableConfig task_settings(const CollectorConfig& config, bool privileged,
                              MachineWatch& machine) {
  const Target& target = config.target;
  return {
      .reader = open_process_reader(),
      .root_pid = target.kind == Target::Kind::kSystem ? 0 : static_cast<std::uint32_t>(target.pid),
      .root_awaits_exec = target.kind == Target::Kind::kCommand,
      .pid_zero_is_idle = in_initial_pid_namespace(),
      .last_cgroup_move = watch_cgroup_moves(config, privileged),
      .on_stirred = [&machine](const ProcessPointer& process) { machine.hear_of(process); }};
}

Recording complete_recording(const CollectorConfig& config) {
  Recording recording = config.recording;
  recording.host = this_host();
  recording.system_wide = config.target.kind == Target::Kind::kSystem;
  recording.separation = config.settings.separation;
  return recording;
}

bool opens_the_same(const SamplingSettings& a, const SamplingSettings& b) {
  const auto same = [](const ResolvedEvent& x, const ResolvedEvent& y) {
    // A probe's file may have been rebuilt.
    return x.spec == y.spec && x.event == y.event && !x.plan &&
           (x.encodings.empty() || x.encodings[0].can_be_inherited());
  };
  return a.stack_depth == b.stack_depth && a.sample_idle == b.sample_idle &&
         a.trace.on == b.trace.on && a.trace.stack_depth == b.trace.stack_depth &&
         a.ring_budget == b.ring_budget && (a.max_overhead > 0) == (b.max_overhead > 0) &&
         std::equal(a.events.begin(), a.events.end(), b.events.begin(), b.events.end(), same);
}

unsigned unwinding_helpers(const RingScope& scope) {
  return std::min<std::size_t>(scope.cpus.size() / 8, 15);
}

// A larger machine has more samples waiting, and more memory. A command may be over before its
// binaries have been read, so that all of its samples wait: rustc's take 40 MiB a second.
unsigned waiting_rooms(const Target& target, const RingScope& scope) {
  const auto gibibytes =
      static_cast<unsigned>(std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE) >> 30);
  const unsigned by_cpus = 1 + unwinding_helpers(scope);
  return target.kind == Target::Kind::kSystem ? by_cpus
                                              : std::max(by_cpus, std::min(gibibytes, 8U));
}

}  // namespace

// What the collector's threads inherit from the one that starts them.
struct Collector::ThreadSetup {
  explicit ThreadSetup(const Target& target) {
    if (target.kind != Target::Kind::kSystem &&
        !Procfs().status(static_cast<std::uint32_t>(target.pid))) {
      throw Error("there is no process " + std::to_string(target.pid));
    }
    for (const int resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
      rlimit limit{};
      if (getrlimit(resource, &limit) != 0) continue;
      limit.rlim_cur = limit.rlim_max;
      setrlimit(resource, &limit);
    }
    // Else each thread keeps the most that it ever used, which was a sixth of our memory. Less
    // would save 1 MiB more, but have the draining thread wait on other CPUs as it unmaps.
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    mallopt(M_ARENA_MAX, static_cast<int>(online_cpus().size()));
  }
  HeldSignals signals;
  CollectorThreadName name;
};

Collector::Collector(CollectorConfig config) : Collector(config, ThreadSetup(config.target)) {
  reconfigure(config_.settings);
  is_open_ = true;
}

Collector::Collector(CollectorConfig& config, const ThreadSetup&)
    : config_(std::move(config)),
      scope_{.cpus = online_cpus(),
             // Without the right, the whole system is still tried, for the kernel's refusal.
             .privileged = config_.target.kind == Target::Kind::kSystem || may_profile_system(),
             .list_threads = [this] { return list_target(/*threads=*/true); }},
      images_(image_settings(config_)),
      machine_(config_.target.kind == Target::Kind::kSystem),
      recorder_(images_, task_settings(config_, scope_.privileged, machine_),
                unwinding_helpers(scope_), waiting_rooms(config_.target, scope_)),
      writer_(SessionPaths{config_.session_directory}.current(), complete_recording(config_),
              config_.log, config_.after_seal),
      committer_(recorder_, machine_, writer_, config_.commit_interval),
      drainer_({config_, recorder_, images_, committer_, clock_, thread_.wake_fd()}, scope_) {
  recorder_.set_clock_offset(clock_.offset());
  // A ring of stack copies lasts a quarter of a second, also on a machine that is overloaded.
  thread_.post([] { setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), kDrainingNice); });
  thread_.start([this] { turn(); });
}

Collector::~Collector() {
  try {
    finish();
  } catch (const std::exception& failure) {
    log(failure.what());
  }
  thread_.stop();
}

void Collector::start() {
  const std::lock_guard lock(one_at_a_time_);
  call([&] { start_sampling(); });
}

void Collector::pause() {
  const std::lock_guard lock(one_at_a_time_);
  std::future<void> stored;
  call([&] { stored = stop_sampling(); });
  stored.get();
}

void Collector::dump() {
  const std::lock_guard lock(one_at_a_time_);
  std::future<void> stored;
  call([&] { stored = commit_all(); });
  stored.get();
}

void Collector::reconfigure(SamplingSettings settings) {
  const std::lock_guard lock(one_at_a_time_);
  std::optional<SourceSet> sources = open(settings);
  // The old events are closed here, on return, since the kernel can take long over that too.
  call([&] { apply(std::move(settings), sources); });
}

void Collector::between_segments(const std::function<void()>& action) {
  const std::lock_guard lock(one_at_a_time_);
  std::future<void> sealed;
  std::promise<void> resume;  // Also if `action` throws, as it is destroyed.
  call([&] {
    commit_all();
    sealed = committer_.end_segment();
    writer_.run([held = resume.get_future().share()](SessionWriter&) { held.wait(); });
  });
  sealed.wait();
  action();
}

void Collector::snapshot(const std::string& directory) {
  const std::lock_guard lock(one_at_a_time_);
  std::future<void> saved;
  call([&] {
    if (drainer_.is_sampling()) {
      for (const auto& source : drainer_.sources().all) source->list_unfinished();
      drainer_.round(/*settle=*/true);
    }
    // The commit may wait long for binaries to be read, which must not move the window.
    const WallTime until = drainer_.horizon() + clock_.offset();
    commit_all();
    saved = writer_.snapshot(directory, until);
  });
  saved.get();
}

void Collector::finish() {
  const std::lock_guard lock(one_at_a_time_);
  if (!std::exchange(is_open_, false)) return;
  std::future<void> stored;
  std::future<void> sealed;
  call([&] {
    stored = stop_sampling();
    machine_.close();
    sealed = committer_.end_segment();
  });
  sealed.wait();
  stored.get();
  sealed.get();
}

// The log is a file, and so the writer's business.
void Collector::log(const std::string& line) {
  if (config_.log) writer_.run([this, line](SessionWriter&) { config_.log(line); });
}

void Collector::call(const std::function<void()>& request) {
  if (!thread_.is_started() || thread_.is_current()) return request();
  std::future<void> done = thread_.post([&] {
    request();
    publish();
  });
  done.get();
}

void Collector::turn() {
  try {
    if (drainer_.sleep()) step();
    if (!drainer_.has_cpu_news()) return;
    std::vector<int> online;
    drainer_.run_aside([&] { online = online_cpus(); });
    follow_cpus(online);
  } catch (const std::exception& failure) {
    log(fmt::format("sampling has stopped: {}", failure.what()));
    failure_ = std::current_exception();
    drainer_.stop(/*failed=*/true);
    publish();
  }
}

// One round, and whatever has fallen due.
void Collector::step() {
  if (const std::optional<WallTime> offset = clock_.find_step()) return cross_clock_step(*offset);
  pollfd ready{images_.ready_fd(), POLLIN, 0};
  if (recorder_.has_waiting() && poll(&ready, 1, 0) > 0) recorder_.retry_waiting();
  const Nanoseconds before = drainer_.horizon();
  const bool commits = committer_.is_due(before);
  const bool keeps_up = monotonic_now() - kept_up_at_ >= kUpkeepEvery;
  // Without a budget, the cost is only for show.
  const bool measures = commits || (keeps_up && config_.settings.max_overhead > 0);
  MachineTimes times;
  std::vector<int> online;
  if (measures || keeps_up) {
    drainer_.run_aside([&] {
      if (keeps_up) online = online_cpus();
      if (measures) times = Procfs().machine_times();
    });
  }
  // A command often ends right after its longest wait, so look at those that are under way.
  const bool sweeps = keeps_up && config_.target.kind != Target::Kind::kSystem &&
                      images_.stacks_need_live_process();
  drainer_.round(/*settle=*/commits || sweeps);
  machine_.look_if_due();

  const Nanoseconds now = drainer_.horizon();
  if (!committer_.put_off_if_late(before, now) && commits) {
    const bool seals = writer_.status().segment_is_full;
    commit(times, /*exact_times=*/seals);
    if (seals) committer_.end_segment();
  }
  if (measures) governor_.observe({now, times.busy, cpu_time_used()}, drainer_.sources().all);
  governor_.govern(now, drainer_.sources().all);
  if (!keeps_up) return;
  kept_up_at_ = now;
  if (governor_.budget().is_out_of_reach()) {
    recorder_.notice(
        "At times the cost exceeded --max-overhead even at the lowest rate: following processes "
        "and reading their binaries cannot be slowed.");
  }
  drainer_.look_for_dead_cpus();
  follow_cpus(online);
  publish();
}

// A sample that still waits for its image must not be counted on the other side of the step.
void Collector::cross_clock_step(WallTime offset) {
  drainer_.round(/*settle=*/true);
  const Nanoseconds step = drainer_.horizon();
  recorder_.hold_back_after(step);
  const MachineTimes times = read_machine_times();
  drainer_.await_images(step, /*others_are_held=*/true);
  committer_.commit(step, times, drainer_.sources().all, /*exact_times=*/false);
  set_clock_offset(offset);
  recorder_.open(step);
  log("the clock was set, or the machine was suspended");
}

// On the draining thread too, when an event is opened anew.
std::vector<pid_t> Collector::list_target(bool threads) {
  ProcessSet target;
  call([&] { target = recorder_.target(); });
  std::vector<pid_t> ids;
  const auto list = [&] { ids = threads ? Procfs().threads(target) : Procfs().processes(target); };
  thread_.is_current() ? drainer_.run_aside(list) : list();
  return ids;
}

void Collector::set_clock_offset(WallTime offset) {
  clock_.move_to(offset);
  recorder_.set_clock_offset(offset);
}

std::future<void> Collector::commit(MachineTimes times, bool exact_times) {
  return committer_.commit(drainer_.horizon(), times, drainer_.sources().all, exact_times);
}

MachineTimes Collector::read_machine_times() {
  MachineTimes times;
  drainer_.run_aside([&] { times = Procfs().machine_times(); });
  return times;
}

void Collector::await_machine_readings() {
  const std::future<void> read = machine_.look();
  drainer_.run_aside([&] { read.wait_for(kReadingsPatience); });
}

void Collector::follow_cpus(const std::vector<int>& online) {
  if (online != scope_.cpus) log("CPUs online: " + format_cpu_list(online));
  drainer_.follow_cpus(scope_.cpus = online);
}

Nanoseconds Collector::cpu_time_used() const { return own_cpu_time() + images_.helper_cpu_time(); }

// No ring fills yet, so this may read files.
void Collector::start_sampling() {
  if (failure_) std::rethrow_exception(failure_);
  if (drainer_.is_sampling()) return;
  follow_cpus(online_cpus());
  drainer_.follow_tasks();
  set_clock_offset(clock_.find_step().value_or(clock_.offset()));
  recorder_.survey(monotonic_now());
  images_.dispatch();

  const MachineTimes times = Procfs().machine_times();
  const Nanoseconds began = drainer_.start();
  committer_.open(began, times);
  recorder_.start(began);
  governor_.start({began, times.busy, cpu_time_used()});
}

std::future<void> Collector::stop_sampling() {
  if (!drainer_.is_sampling()) return commit_all();
  const MachineTimes times = read_machine_times();
  drainer_.stop();
  drainer_.finish_images();
  await_machine_readings();
  drainer_.close_accounts();
  recorder_.pause();
  images_.on_pause(drainer_.horizon());
  return commit(times, /*exact_times=*/true);
}

std::future<void> Collector::commit_all() {
  if (failure_) std::rethrow_exception(failure_);
  if (!drainer_.is_sampling()) return writer_.run([](SessionWriter&) {});
  drainer_.round(/*settle=*/true);
  const Nanoseconds settled = drainer_.horizon();
  drainer_.finish_images();
  await_machine_readings();
  const MachineTimes times = read_machine_times();
  if (drainer_.horizon() != settled) drainer_.round(/*settle=*/true);
  return commit(times, /*exact_times=*/true);
}

// Opening can take long, so the caller's thread does it. None if nothing need be opened anew.
std::optional<SourceSet> Collector::open(const SamplingSettings& settings) {
  if (settings.events.empty()) throw Error("there is no event to sample");
  SourceConfig config{.settings = settings, .target = config_.target, .heap = config_.heap};
  bool unchanged = false;
  call([&] {
    unchanged = !drainer_.sources().all.empty() && opens_the_same(settings, config_.settings);
    config.scope = scope_;
  });
  if (unchanged) return std::nullopt;
  config.command_runs_scripts = !config_.program.empty() && settings.stack_depth != 0 &&
                                images_.expect_command(config_.program);
  if (config_.target.kind == Target::Kind::kCommand) config.command = config_.program;
  config.cgroup_ids = CgroupNames().usable();
  config.add_event = [this](std::size_t, const Event& event) {
    std::uint32_t number = 0;
    call([&] { number = recorder_.add_event(event); });
    return number;
  };
  config.list_processes = [this] { return list_target(/*threads=*/false); };
  config.follow_scripts = [this](const BpfObject& object, const bpf_link* iterator) {
    return images_.follow_scripts(object, iterator);
  };
  return open_sources(std::move(config));
}

// Leaves in `sources` those that are no longer needed.
void Collector::apply(SamplingSettings settings, std::optional<SourceSet>& sources) {
  if (drainer_.is_sampling()) {
    const MachineTimes times = read_machine_times();
    sources ? drainer_.hand_over(*sources) : drainer_.round(/*settle=*/true);
    commit(times, /*exact_times=*/false);
  }
  if (settings.separation != config_.settings.separation) {
    committer_.end_segment();
    writer_.run([separation = settings.separation](SessionWriter& writer) {
      writer.set_separation(separation);
    });
  }
  // A flight recorder needs its catalog from the start.
  if (settings.trace.window != 0 && config_.settings.trace.window == 0) committer_.end_segment();
  writer_.set_trace(settings.trace);
  if (settings.vmlinux != config_.settings.vmlinux) images_.set_vmlinux(settings.vmlinux);
  if (sources || settings.max_overhead != config_.settings.max_overhead) {
    const SourceSet& next = sources ? *sources : drainer_.sources();
    governor_.set_limit(settings.max_overhead, next.traits, next.all);
  }
  config_.settings = std::move(settings);
  if (sources) drainer_.swap_sources(*sources);

  images_.set_keep_limit(config_.settings.keep_limit);
  if (config_.settings.stack_depth != 0) images_.expect_stacks();
  recorder_.configure({.event_order = drainer_.sources().event_order,
                       .image_filter = config_.settings.image_filter,
                       .keep_idle = config_.settings.sample_idle,
                       .command_lines = config_.settings.command_lines,
                       .trace = config_.settings.trace});
}

void Collector::publish() {
  CollectorStatistics fresh = statistics_of(recorder_);
  fresh.sampling = drainer_.is_sampling();
  fresh.per_cpu = scope_.privileged;
  fresh.overhead = fresh.sampling ? governor_.budget().percent() : 0;
  fresh.cpus = scope_.cpus.size();
  fresh.ring_bytes = drainer_.task_ring_bytes();
  for (const auto& source : drainer_.sources().all) source->describe(recorder_.totals(), fresh);
  for (const std::string& notice : fresh.notices) {
    if (std::ranges::count(statistics_.notices, notice) == 0) log(notice);
  }
  const std::lock_guard lock(mutex_);
  statistics_ = std::move(fresh);
}

CollectorStatistics Collector::statistics() const {
  std::unique_lock lock(mutex_);
  CollectorStatistics statistics = statistics_;
  lock.unlock();
  const SliceWriter::Status disk = writer_.status();
  add_loss(statistics.losses, {LossCause::kDiskFull, disk.lost_samples});
  statistics.lost_samples += disk.lost_samples;
  statistics.last_commit = disk.last_commit;
  statistics.storage_error = disk.error;
  statistics.cpu_time = cpu_time_used();
  return statistics;
}

}  // namespace oprof
