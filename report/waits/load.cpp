#include "report/waits/load.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "report/waits/common.h"

namespace oprof {

Nanoseconds load_step(Nanoseconds length) {
  constexpr Nanoseconds kMostSteps = 6000;
  for (const Nanoseconds step : {kTick, kSecond, 10 * kSecond, kMinute, 10 * kMinute}) {
    if (length <= step * kMostSteps) return step;
  }
  return kHour;
}

CpuLoad::CpuLoad(const Profile& profile, const ProcessTree& tree) {
  const CpuClock clock(profile);
  const TimeRange range = profile.range();
  if (!clock.known() || profile.hosts.size() != 1 || range.empty()) return;
  cpus_ = profile.hosts.front().cpu_count;
  if (cpus_ == 0) return;
  const Nanoseconds step = std::max(load_step(range.length()), profile.coarsest_step);
  const WallTime first = round_down(range.begin, step);
  for (WallTime time = first; time < range.end; time += step) {
    const TimeRange part = range.within({time, time + step});
    steps_.push_back({part, covered_time(profile, part)});
  }
  for (const Count& count : profile.counts) {
    const Nanoseconds busy = clock.time_of(count);
    const Nanoseconds runnable = runnable_time(profile, count);
    if (busy == 0 && runnable == 0) continue;
    Step& into = steps_[std::clamp<Nanoseconds>((count.time - first) / step, 0,
                                                static_cast<Nanoseconds>(steps_.size()) - 1)];
    into.busy += busy;
    into.runnable += runnable;
    if (const auto node = tree.node_of_task[count.task]) into.runners.emplace_back(*node, busy);
  }
}

std::optional<double> CpuLoad::busy_cpus(TimeRange range) const {
  double busy = 0;
  double covered = 0;
  for (const Step& step : steps_) {
    const double share = percent_of_time(step.range.within(range).length(), step.range.length());
    busy += share * static_cast<double>(step.busy);
    covered += share * static_cast<double>(step.covered);
  }
  if (covered == 0) return std::nullopt;
  return std::min<double>(busy / covered, cpus_);
}

std::vector<IdleStretch> CpuLoad::idle_stretches() const {
  const auto idle_in = [&](const Step& step) -> std::uint32_t {
    if (step.covered == 0) return 0;
    const auto busy = std::llround(static_cast<double>(step.busy + step.runnable) / step.covered);
    return cpus_ - std::min<std::int64_t>(busy, cpus_);
  };
  std::vector<IdleStretch> stretches;
  for (std::size_t at = 0; at < steps_.size();) {
    IdleStretch stretch{steps_[at].range, idle_in(steps_[at])};
    std::map<std::size_t, Spent> runners;
    for (; at < steps_.size() && idle_in(steps_[at]) == stretch.idle_cpus; ++at) {
      stretch.range.end = steps_[at].range.end;
      for (const auto& [node, time] : steps_[at].runners) runners[node].time += time;
    }
    if (stretch.idle_cpus == 0) continue;
    if (stretch.idle_cpus < cpus_ && !runners.empty()) stretch.busiest = by_time(runners)[0]->first;
    stretches.push_back(stretch);
  }
  return stretches;
}

}  // namespace oprof
