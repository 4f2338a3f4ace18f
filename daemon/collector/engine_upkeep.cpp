// What CollectorEngine does now and then: rates, CPUs that come and go, and statistics.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "daemon/collector/engine.h"
#include "events/cpus.h"

namespace oprof {
namespace {

constexpr Nanoseconds kUpkeepEvery = kSecond;

bool holds(const std::vector<int>& cpus, int cpu) {
  return std::find(cpus.begin(), cpus.end(), cpu) != cpus.end();
}

}  // namespace

CollectorEngine::Costs CollectorEngine::measure_costs() {
  return {.time = horizon_,
          .busy = Procfs().machine_times().busy,
          .own_cpu = own_cpu_time() + images_.helper_cpu_time()};
}

void CollectorEngine::govern() {
  // Without a budget, the cost is only for show.
  const Nanoseconds measure_every =
      config_.settings.max_overhead > 0 ? kUpkeepEvery : config_.commit_interval;
  if (horizon_ - costs_.time >= std::max(measure_every, kUpkeepEvery)) {
    const Costs before = std::exchange(costs_, measure_costs());
    budget_.observe(costs_.time - before.time, costs_.busy - before.busy,
                    costs_.own_cpu - before.own_cpu + sampler_->take_kernel_time());
  }
  sampler_->govern(horizon_ - std::exchange(governed_at_, horizon_), budget_.slowdown());
  for (const std::string& notice : sampler_->notices()) recorder_.notice(notice);
  if (horizon_ - kept_up_at_ < kUpkeepEvery) return;
  kept_up_at_ = horizon_;
  if (budget_.is_out_of_reach()) {
    recorder_.notice(
        "At times the cost exceeded --max-overhead even at the lowest rate: following processes "
        "and reading their binaries cannot be slowed.");
  }
  std::vector<int> dead = feed_.rings().find_dead_cpus();
  if (cpu_watch_.list_has_changed() || !dead.empty() || feed_.rings().cpus() != scope_.cpus) {
    follow_cpus(std::move(dead));
  }
  publish();
}

void CollectorEngine::follow_cpus(std::vector<int> changed) {
  if (!sampler_) return;
  const std::vector<int> online = online_cpus();
  // An event on a task outlives its CPU, and must not be opened twice.
  if (!scope_.privileged) changed.clear();
  if (changed.empty() && online == scope_.cpus && online == feed_.rings().cpus()) return;
  if (sampling_) round();
  for (RingSet* rings : {&feed_.rings(), &sampler_->rings(), feed_.doorbell()}) {
    if (rings == nullptr) continue;
    for (const int cpu : rings->cpus()) {
      if (scope_.privileged && (holds(changed, cpu) || !holds(online, cpu))) rings->remove_cpu(cpu);
    }
    const std::vector<int> open = rings->cpus();
    for (const int cpu : online) {
      try {
        if (!holds(open, cpu)) rings->add_cpu(cpu);
      } catch (const Error& refusal) {
        recorder_.notice(fmt::format("CPU {} is not sampled: {}.", cpu, refusal.what()));
      }
    }
  }
  if (online != scope_.cpus) log("CPUs online: " + format_cpu_list(online));
  scope_.cpus = online;
  sleeper_.forget();
  // Tasks ran on a returning CPU before we listened there.
  if (sampling_) recorder_.distrust_tasks(record_clock_now());
}

void CollectorEngine::publish() {
  if (!sampler_) return;
  const Totals& totals = recorder_.totals();
  CollectorStatistics fresh{.sampling = sampling_,
                            .per_cpu = scope_.privileged,
                            .samples = totals.samples,
                            .unmapped_samples = totals.unmapped,
                            .truncated_stacks = totals.truncated,
                            .losses = totals.losses,
                            .notices = sampler_->notices(),
                            .overhead = sampling_ ? budget_.percent() : 0,
                            .ring_bytes = feed_.rings().ring_bytes() * scope_.cpus.size(),
                            .cpus = static_cast<std::uint32_t>(scope_.cpus.size()),
                            .workers = static_cast<std::uint32_t>(recorder_.threads()),
                            .processes = recorder_.process_count()};
  sampler_->describe(totals, fresh);
  for (const std::string& notice : fresh.notices) {
    if (std::find(logged_notices_.begin(), logged_notices_.end(), notice) ==
        logged_notices_.end()) {
      log(notice);
    }
  }
  logged_notices_ = fresh.notices;
  const std::lock_guard lock(mutex_);
  statistics_ = std::move(fresh);
}

CollectorStatistics CollectorEngine::statistics() const {
  std::unique_lock lock(mutex_);
  CollectorStatistics statistics = statistics_;
  lock.unlock();
  const SliceWriter::Status disk = writer_.status();
  add_loss(statistics.losses, {LossCause::kDiskFull, disk.lost_samples});
  statistics.last_commit = disk.last_commit;
  statistics.storage_error = disk.error;
  statistics.own_cpu_time = own_cpu_time() + images_.helper_cpu_time();
  return statistics;
}

}  // namespace oprof
