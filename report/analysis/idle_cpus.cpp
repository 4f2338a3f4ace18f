#include "report/analysis/idle_cpus.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "libop/base/time_ranges.h"
#include "report/analysis/waits.h"

namespace oprof {

Nanoseconds load_step(Nanoseconds length) {
  constexpr Nanoseconds kMostSteps = 6000;
  for (const Nanoseconds step : {kTick, kSecond, 10 * kSecond, kMinute, 10 * kMinute}) {
    if (length <= step * kMostSteps) return step;
  }
  return kHour;
}

IdleCpus::IdleCpus(const Profile& profile, const ProcessTree& tree)
    : cpus_(cpu_count(profile)), timed_(profile.timed_coverage) {
  if (profile.timed_coverage.empty() || profile.hosts.size() != 1 || cpus_ == 0) return;
  const TimeRange range = profile.range();
  const Load load =
      Load::of_cpus(profile, std::max(load_step(range.length()), profile.coarsest_step));
  for (LoadStep step : load.steps()) {
    step.time = step.time.within(range);
    steps_.push_back({step});
  }
  if (steps_.empty()) return;
  for (const Count& count : profile.counts) {
    steps_[load.index_of(count.time)].runnable += runnable_time(profile, count);
  }
  for (const Count& count : profile.cpu_time) {
    if (const auto node = tree.node_of_task[count.task]) {
      steps_[load.index_of(count.time)].runners.emplace_back(*node, busy_time(profile, count));
    }
  }
}

std::optional<double> IdleCpus::busy_cpus(TimeRange range) const {
  double busy = 0;
  double timed = 0;
  for (const Step& step : steps_) {
    if (!step.busy.load()) continue;
    const TimeRange time = step.busy.time;
    const double share = percent_of_time(time.within(range).length(), time.length());
    busy += share * step.busy.spent;
    timed += share * static_cast<double>(step.busy.timed);
  }
  if (timed == 0) return std::nullopt;
  return std::min<double>(busy / timed, cpus_);
}

std::vector<IdleStretch> IdleCpus::idle_stretches() const {
  const auto idle_in = [&](const Step& step) -> std::uint32_t {
    const std::optional<double> running = step.busy.load();
    if (!running || step.busy.samples_lost) return 0;
    const auto busy = std::llround(*running + static_cast<double>(step.runnable) / step.busy.timed);
    return cpus_ - std::min<std::int64_t>(busy, cpus_);
  };
  std::vector<IdleStretch> stretches;
  for (std::size_t at = 0; at < steps_.size();) {
    const WallTime begin = steps_[at].busy.time.begin;
    IdleStretch stretch{{begin, begin}, idle_in(steps_[at])};
    std::map<std::size_t, Spent> runners;
    for (; at < steps_.size() && steps_[at].busy.time.begin == stretch.range.end &&
           idle_in(steps_[at]) == stretch.idle_cpus;
         ++at) {
      stretch.range.end = steps_[at].busy.time.end;
      for (const auto& [node, time] : steps_[at].runners) runners[node].time += time;
    }
    if (stretch.idle_cpus == 0) continue;
    if (stretch.idle_cpus < cpus_ && !runners.empty()) stretch.busiest = by_time(runners)[0]->first;
    // A long step may hold much time that was not recorded.
    for (const TimeRange timed : overlapping(timed_, stretch.range)) {
      stretches.emplace_back(stretch).range = timed.within(stretch.range);
    }
  }
  return stretches;
}

}  // namespace oprof
