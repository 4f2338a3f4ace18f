#include "daemon/sources/perf/perf_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "daemon/bpf/sample_hook.h"
#include "daemon/rings/ring_plan.h"
#include "daemon/sources/perf/channels.h"
#include "daemon/sources/perf/cpu_clock.h"
#include "daemon/sources/perf/handover.h"
#include "daemon/sources/perf/sample_cost.h"
#include "daemon/sources/perf/tuning.h"
#include "daemon/tasks/procfs.h"
#include "events/open.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr double kFullyRunning = 0.99;

bool kernel_gives_cgroup_ids() {
  perf_event_attr attr = dummy_attr();
  attr.sample_type |= PERF_SAMPLE_CGROUP;
  return static_cast<bool>(try_open_event(attr, {.pid = 0}));
}

// A counter may interrupt a timer between its capture and its sample, so the two do not mix.
bool hook_can_copy_stacks(const std::vector<ResolvedEvent>& events) {
  const auto all_are = [&](EventKind kind) {
    return std::ranges::all_of(events, [&](const ResolvedEvent& asked) {
      return asked.encodings.empty() || asked.event.kind == kind;
    });
  };
  return all_are(EventKind::kTimer) || all_are(EventKind::kHardware);
}

class PerfSource final : public SampleSource {
 public:
  explicit PerfSource(const SourceConfig& config);

  [[nodiscard]] SourceTraits traits() const override { return traits_; }
  void start() override { rings_->set_enabled(true); }
  void stop(const Sources& successors) override;
  [[nodiscard]] std::vector<int> poll_descriptors() const override {
    return rings_->poll_descriptors();
  }
  [[nodiscard]] int doorbell_fd() const override {
    return rings_->scope().hook ? rings_->scope().hook->doorbell_fd() : -1;
  }
  Nanoseconds drain(Batch& batch, bool settle) override;
  void release(Batch& batch) override;
  void describe(const Totals& totals, CollectorStatistics& statistics) const override;
  void govern(Nanoseconds elapsed, double budget_slowdown) override;
  [[nodiscard]] bool has_burst() const override { return rings_->has_burst(); }
  Nanoseconds take_kernel_time() override;
  void end_slice(WeightScale& scale, std::vector<std::string>& notices) override;
  void follow_cpus(const CpuChange& change, std::vector<std::string>& notices) override {
    rings_->follow_cpus(change, notices);
  }

 private:
  struct Running {
    Tuning tuning;
    Nanoseconds sample_cost = 0;  // The kernel's; 0 where nobody asks what sampling costs.
    std::map<int, CounterTimes> times;
    double share_running = 1;
  };

  void add_running(const std::vector<Channel>& channels, bool has_budget,
                   const ChannelOptions& options);
  void add_notices(std::vector<std::string>& notices) const;
  [[nodiscard]] std::string running_spec(std::size_t channel) const;

  std::unique_ptr<RingSet> rings_;
  std::optional<Handover> handover_;  // For the pass after stop().
  std::vector<Running> running_;      // By channel.
  bool filters_by_process_;
  RingPlan plan_;
  SourceTraits traits_;
  std::vector<std::string> fixed_notices_;
  std::vector<std::string> past_notices_;  // Of rates that have changed during this slice.
};

void PerfSource::add_running(const std::vector<Channel>& channels, bool has_budget,
                             const ChannelOptions& options) {
  std::map<EventKind, std::optional<Nanoseconds>> costs;
  for (const Channel& channel : channels) {
    const Event& event = channel.resolved.event;
    const auto [cost, fresh] = costs.try_emplace(event.kind, 0);
    // A daemon's status shows the cost even without a budget.
    if (fresh && (has_budget || options.target == Target::Kind::kSystem))
      cost->second = measure_sample_cost(channel, has_budget);
    if (!cost->second) {
      add_notice(
          fixed_notices_,
          "The kernel's cost of a sample could not be measured, so the overhead leaves it out.");
    }
    running_.push_back({Tuning(channel, options), cost->second.value_or(0)});
    traits_.kernel_percent +=
        100 * known_rate(event) * static_cast<double>(running_.back().sample_cost) / kSecond;
  }
}

PerfSource::PerfSource(const SourceConfig& config)
    : filters_by_process_(config.target.kind != Target::Kind::kSystem) {
  const SamplingSettings& settings = config.settings;
  ChannelOptions options{
      .target = config.target.kind,
      .privileged = config.scope.privileged,
      .sees_kernel = config.scope.privileged || may_profile_kernel(),
      .sample_idle = settings.sample_idle,
      .cgroup_ids = config.cgroup_ids && config.scope.privileged && kernel_gives_cgroup_ids(),
      .stack_depth = settings.stack_depth};
  RingDemand demand{.cpus = static_cast<std::uint32_t>(config.scope.cpus.size()),
                    .stack_copies = settings.stack_depth != 0 && user_register_mask() != 0,
                    .budget = settings.ring_budget};
  std::vector<ResolvedEvent> events = settings.events;
  for (const ResolvedEvent& asked : events) {
    if (asked.encodings.empty()) continue;
    const double rate = known_rate(asked.event);
    traits_.samples_per_second += rate;
    demand.bursts = demand.bursts || (rate == 0 && asked.event.counts_hits()) ||
                    starts_with_every_hit(asked.event);
    demand.samples_per_second += rate == 0 && !asked.event.counts_hits() ? 4000 : rate;
  }
  const std::optional<ResolvedEvent> clock =
      cpu_clock_for(settings.events, config.target.kind, settings.trace.on);
  // It gets a place too, so that readers know of it even if it never fires.
  if (clock) events.push_back(*clock);
  // Beside copies of stacks, its samples take no room to speak of.
  if (clock && !demand.stack_copies) demand.samples_per_second += known_rate(clock->event);

  RingScope scope = config.scope;
  if (demand.stack_copies && scope.privileged) scope.hook = SampleHook::shared();
  options.sample_interrupts =
      scope.hook && !filters_by_process_ && !settings.sample_idle && in_initial_pid_namespace();
  demand.by_hook = scope.hook && hook_can_copy_stacks(settings.events);
  bool memlock_binds = false;
  while (!rings_) {
    plan_ = plan_rings(demand);
    options.stack_copy = plan_.stack_copy;
    options.copies_by_hook = demand.by_hook;
    scope.most_ring_bytes = plan_.most_ring_bytes;
    if (scope.hook) scope.wake_share = demand.by_hook ? 0.5 : config.scope.wake_share;
    std::vector<Channel> channels;
    for (std::size_t place = 0; place < events.size(); ++place) {
      if (events[place].encodings.empty()) continue;
      channels.push_back(make_channel(events[place], options));
      channels.back().event = config.add_event(place, channels.back().resolved.event);
    }
    // Before the rings take all the memory that may be locked.
    if (running_.empty()) {
      add_running(channels, settings.max_overhead > 0, options);
    }
    try {
      rings_ = std::make_unique<RingSet>(scope, plan_.ring_bytes, std::move(channels));
    } catch (const HookRefused&) {
      demand.by_hook = false;
    } catch (const RingTooLarge&) {
      memlock_binds = true;
      demand.budget = plan_.ring_bytes / 2 * demand.cpus;
      if (plan_rings(demand).ring_bytes == plan_.ring_bytes) throw;
    }
  }

  traits_.copies_stacks = demand.stack_copies;
  const auto is_timer = [](const Channel& channel) {
    const Event& event = channel.resolved.event;
    return event.kind == EventKind::kTimer && known_rate(event) > 0;
  };
  if (std::ranges::all_of(rings_->channels(), is_timer)) {
    constexpr double kMostBesideTheCopy = 2048;
    const double bytes = plan_.stack_copy + (options.stack_depth != 0 ? kMostBesideTheCopy : 128);
    // The hook takes the rest, and tells when that fills.
    const std::uint64_t room = plan_.ring_bytes / (scope.hook ? 4 : 1);
    traits_.time_to_fill = static_cast<Nanoseconds>(
        std::min(60.0, static_cast<double>(room) / bytes / traits_.samples_per_second) * kSecond);
  }
  if (plan_.copy_was_cut) {
    fixed_notices_.push_back(fmt::format(
        "Samples copy only {} of the stack, so deep stacks may be truncated: {}.",
        format_size(plan_.stack_copy),
        memlock_binds ? "the limit on locked memory keeps the rings small (raise `ulimit -l`)"
                      : "the rings are small for this rate (raise --ring-budget)"));
  }
  if (!options.sees_kernel) {
    fixed_notices_.emplace_back(
        "Time in the kernel was not sampled: that takes root, or kernel.perf_event_paranoid=1.");
  }
}

void PerfSource::stop(const Sources& successors) {
  for (const auto& source : successors) {
    if (auto* next = dynamic_cast<PerfSource*>(source.get())) {
      handover_.emplace(*rings_, *next->rings_);
    }
  }
  if (!handover_) rings_->set_enabled(false);
}

Nanoseconds PerfSource::drain(Batch& batch, bool /*settle*/) {
  handover_ ? handover_->begin_pass(batch.time.end, batch.records)
            : rings_->begin_pass(batch.time.end, /*mark_overflow=*/false, batch.records);
  return batch.time.end;
}

void PerfSource::release(Batch& batch) {
  handover_ ? handover_->end_pass() : rings_->end_pass();
  const bool is_last_pass = handover_.has_value();
  handover_.reset();
  const auto lose = [&](Loss loss, TimeRange time) {
    batch.losses.push_back({loss, time});
    if (loss.count != 0 && filters_by_process_ &&
        !std::ranges::all_of(rings_->channels(), &Channel::inherited)) {
      batch.notices.emplace_back(
          "Lost samples are counted for whole CPUs, and so include other programs'.");
    }
  };
  for (const Drops& drops : rings_->take_drops(batch.time.end)) {
    lose({LossCause::kRingFull, drops.count}, drops.time);
  }
  lose({LossCause::kSkipped, rings_->take_skipped()}, batch.time);
  batch.losses.push_back({{LossCause::kMalformed, rings_->take_corruptions()}, batch.time});
  if (!is_last_pass) rings_->resize_rings();
}

void PerfSource::govern(Nanoseconds elapsed, double budget_slowdown) {
  const std::vector<ChannelActivity> activity = rings_->take_activity();
  for (std::size_t channel = 0; channel < running_.size(); ++channel) {
    Tuning& tuning = running_[channel].tuning;
    double for_budget = budget_slowdown;
    // The CPU clock keeps its rate until the events have come down to it.
    const Event& event = rings_->channels()[channel].resolved.event;
    if (event.kind == EventKind::kCpuClock && traits_.samples_per_second > event.frequency_hz) {
      for_budget *= event.frequency_hz / traits_.samples_per_second;
    }
    const std::uint64_t period = tuning.observe(elapsed, activity[channel], for_budget);
    if (period == tuning.period()) continue;
    if (rings_->set_period(channel, period)) {
      add_notices(past_notices_);
      tuning.adopt(period);
    } else {
      tuning.refuse();
    }
  }
}

Nanoseconds PerfSource::take_kernel_time() {
  const std::vector<std::uint64_t> samples = rings_->take_total_counts();
  Nanoseconds time = 0;
  for (std::size_t channel = 0; channel < running_.size(); ++channel) {
    time += static_cast<Nanoseconds>(samples[channel]) * running_[channel].sample_cost;
  }
  return time;
}

void PerfSource::end_slice(WeightScale& scale, std::vector<std::string>& notices) {
  std::map<std::pair<std::uint32_t, int>, double> scales;
  for (std::size_t channel = 0; channel < running_.size(); ++channel) {
    const Channel& opened = rings_->channels()[channel];
    if (opened.resolved.event.kind != EventKind::kHardware) continue;
    Running& running = running_[channel];
    const std::map<int, CounterTimes> times = rings_->counter_times(channel);
    const Multiplexing measured = compare_counter_times(running.times, times);
    running.times = times;
    running.share_running = measured.share_running.value_or(running.share_running);
    for (const auto& [cpu, factor] : measured.scales) scales[{opened.event, cpu}] = factor;
  }
  for (const std::string& notice : std::exchange(past_notices_, {})) notices.push_back(notice);
  add_notices(notices);
  if (scales.empty()) return;
  scale = [scales](std::uint32_t event, std::uint32_t cpu) {
    auto found = scales.find({event, static_cast<int>(cpu)});
    if (found == scales.end()) found = scales.find({event, -1});
    return found == scales.end() ? 1.0 : found->second;
  };
}

std::string PerfSource::running_spec(std::size_t channel) const {
  const ResolvedEvent& resolved = rings_->channels()[channel].resolved;
  const Event& event = resolved.event;
  const Tuning& tuning = running_[channel].tuning;
  const std::string count = event.frequency_hz != 0 ? fmt::format("{:.0f}Hz", tuning.rate())
                                                    : std::to_string(tuning.period());
  // The last four fields are the count, the unit mask and the two modes.
  std::vector<std::string_view> fields = split(resolved.spec, ':');
  if (fields.size() < 5) return resolved.spec;
  fields[fields.size() - 4] = count;
  fields[fields.size() - 2] = event.kernel ? "1" : "0";
  return join({fields.begin(), fields.end()}, ":");
}

void PerfSource::add_notices(std::vector<std::string>& notices) const {
  notices.insert(notices.end(), fixed_notices_.begin(), fixed_notices_.end());
  for (std::size_t channel = 0; channel < running_.size(); ++channel) {
    const Running& running = running_[channel];
    const Event& event = rings_->channels()[channel].resolved.event;
    if (event.kind == EventKind::kCpuClock) continue;
    const std::string& name = event.name;
    if (running.tuning.is_flooded()) {
      notices.push_back(fmt::format(
          "{} fired too often, so its count was raised; weights and shares remain true.", name));
    } else if (running.tuning.is_slowed_for_budget()) {
      notices.push_back(
          fmt::format("{} was sampled less often to stay within --max-overhead; weights and shares "
                      "remain true.",
                      name));
    }
    if (running.share_running == 0) {
      notices.push_back(fmt::format(
          "{} never got a counter: another profiler or the NMI watchdog holds it (sysctl "
          "kernel.nmi_watchdog=0 frees one).",
          name));
    } else if (running.share_running < kFullyRunning) {
      notices.push_back(fmt::format(
          "{} shared a counter with other events (multiplexing); its weights are scaled up to "
          "make up for the time that it was off.",
          name));
    }
  }
}

void PerfSource::describe(const Totals& totals, CollectorStatistics& statistics) const {
  for (std::size_t channel = 0; channel < running_.size(); ++channel) {
    const Channel& opened = rings_->channels()[channel];
    const Totals::OfEvent& total = totals.events[opened.event];
    if (opened.resolved.event.measures_cpu_time() && statistics.sampled_cpu_time < 0) {
      statistics.sampled_cpu_time = static_cast<Nanoseconds>(total.weight);
      statistics.clock_period = static_cast<Nanoseconds>(running_[channel].tuning.period());
    }
    if (opened.resolved.event.kind == EventKind::kCpuClock) continue;
    statistics.events.push_back(
        {running_spec(channel), total.samples, running_[channel].share_running});
  }
  add_notices(statistics.notices);
  statistics.ring_bytes += rings_->ring_bytes();
  const bool by_hook = traits_.copies_stacks && plan_.stack_copy == 0;
  statistics.stack_copy_bytes =
      by_hook ? std::uint32_t{bpf::kLargestStackCapture} : plan_.stack_copy;
}

}  // namespace

void open_perf_source(const SourceConfig& config, Sources& sources) {
  const auto is_ours = [](const ResolvedEvent& asked) { return !asked.encodings.empty(); };
  if (config.settings.trace || std::ranges::any_of(config.settings.events, is_ours)) {
    sources.push_back(std::make_unique<PerfSource>(config));
  }
}

}  // namespace oprof
