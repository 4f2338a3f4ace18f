#include "report/analysis/load.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "libop/base/time_ranges.h"
#include "libop/model/machines.h"
#include "libop/query/event_coverage.h"
#include "report/analysis/local_steps.h"

namespace oprof {

Nanoseconds time_within(std::span<const TimeRange> ranges, TimeRange range) {
  Nanoseconds time = 0;
  for (const TimeRange part : overlapping(ranges, range)) time += part.within(range).length();
  return time;
}

Nanoseconds covered_time(const Profile& profile, TimeRange range) {
  return time_within(profile.coverage, range);
}

bool lost_samples_within(const Profile& profile, TimeRange range) {
  return std::ranges::any_of(profile.lossy_ranges,
                             [&](const LossyRange& lossy) { return lossy.range.overlaps(range); });
}

bool is_idle(const Profile& profile, const Task& task) {
  return profile.images[task.application].in_kernel() &&
         profile.strings[task.comm].starts_with("swapper");
}

bool is_idle_time(const Profile& profile, const Count& count) {
  return samples_idle_time(profile.events[count.event]) &&
         is_idle(profile, profile.tasks[count.task]);
}

Nanoseconds busy_time(const Profile& profile, const Count& count) {
  return is_idle(profile, profile.tasks[count.task]) ? 0 : static_cast<Nanoseconds>(count.weight);
}

bool is_runnable(const Profile& profile, const Count& count) {
  return label_value(profile.labels[count.label], kStateKey) == kRunnableState;
}

Nanoseconds runnable_time(const Profile& profile, const Count& count) {
  return is_runnable(profile, count) ? static_cast<Nanoseconds>(count.weight) : 0;
}

std::uint32_t cpu_count(const Profile& profile) {
  if (profile.hosts.size() == 1) return profile.hosts[0].cpu_count;
  std::map<HostId, std::pair<TimeRange, std::uint32_t>> machines;
  const std::vector<TimeRange> spans = spans_of_hosts(profile);
  for (HostId host = 0; host < spans.size(); ++host) {
    if (spans[host].empty()) continue;
    auto& [span, cpus] = machines[profile.hosts[host].machine];
    span = span.spanning(spans[host]);
    cpus = std::max(cpus, profile.hosts[host].cpu_count);
  }
  std::map<WallTime, std::int64_t> changes;
  for (const auto& [id, machine] : machines) {
    changes[machine.first.begin] += machine.second;
    changes[machine.first.end] -= machine.second;
  }
  std::int64_t cpus = 0;
  std::int64_t most = 0;
  for (const auto& [time, change] : changes) most = std::max(most, cpus += change);
  return most;
}

std::optional<std::vector<Count>> timer_counts(const Profile& profile) {
  const auto timer = std::ranges::find_if(profile.events, &Event::measures_cpu_time);
  if (timer == profile.events.end()) return std::nullopt;
  std::vector<Count> counts;
  for (const Count& count : profile.counts) {
    if (&profile.events[count.event] == &*timer) counts.push_back(count);
  }
  return counts;
}

Load::Load(const Profile& profile, std::span<const TimeRange> timed, Nanoseconds step) {
  for (const TimeRange range : profile.coverage) {
    WallTime at = steps_.empty() ? range.begin : std::max(range.begin, steps_.back().time.end);
    for (; at < range.end; at = steps_.back().time.end) {
      const TimeRange time = local_step(at, step);
      steps_.push_back({time, covered_time(profile, time), time_within(timed, time)});
    }
  }
}

void Load::mark_loss(TimeRange range) {
  for (LoadStep& one : steps_within(range)) one.samples_lost = true;
}

Load Load::of_event(const Profile& profile, EventId event, Nanoseconds step) {
  const std::vector<TimeRange> on = coverage_of(profile, event);
  const bool is_of_cpus = loads_cpus(profile.events[event]);
  Load load = is_of_cpus ? of_cpus(profile, step) : Load(profile, on, step);
  for (LoadStep& one : load.steps_) one.recorded = time_within(on, one.time);
  if (is_sampled_by_kernel(profile.events[event].kind)) return load;
  // One wait may be a million times another, so nothing estimates those that were lost.
  for (const LossyRange& lossy : profile.lossy_ranges) load.mark_loss(lossy.range);
  if (is_of_cpus) return load;
  for (const Count& count : profile.counts) {
    if (count.event != event || load.steps_.empty()) continue;
    load.steps_[load.index_of(count.time)].spent += static_cast<double>(count.weight);
  }
  return load;
}

Load Load::of_cpus(const Profile& profile, Nanoseconds step) {
  Load load(profile, profile.timed_coverage, step);
  if (load.steps_.empty()) return load;
  for (const LossyRange& lossy : profile.lossy_ranges) {
    if (lossy.lost_on_cpus() != 0) load.mark_loss(lossy.range);
  }
  double all = 0;
  for (const Count& count : profile.cpu_time) {
    const auto time = static_cast<double>(busy_time(profile, count));
    load.steps_[load.index_of(count.time)].spent += time;
    all += time;
  }
  if (!loss_factor(profile)) {
    for (LoadStep& one : load.steps_) {
      if (one.samples_lost) one.timed = 0;
    }
    return load;
  }
  if (profile.recorded_samples == 0) return load;
  // A lost sample stands for as much of the selected code's time as the mean one that was kept.
  const double per_sample = all / static_cast<double>(profile.recorded_samples);
  const std::uint32_t cpus = cpu_count(profile);
  for (const LossyRange& lossy : profile.lossy_ranges) {
    load.spread(lossy.range, per_sample * static_cast<double>(lossy.lost_on_cpus()),
                cpus != 0 ? cpus : HUGE_VAL);
  }
  return load;
}

std::size_t Load::index_of(WallTime time) const {
  const auto at = std::ranges::upper_bound(steps_, time, {},
                                           [](const LoadStep& step) { return step.time.end; });
  return std::min<std::size_t>(at - steps_.begin(), steps_.size() - 1);
}

std::span<LoadStep> Load::steps_within(TimeRange range) {
  const auto first = std::ranges::partition_point(
      steps_, [&](const LoadStep& step) { return step.time.end <= range.begin; });
  return {first, std::partition_point(first, steps_.end(), [&](const LoadStep& step) {
            return step.time.begin < range.end;
          })};
}

// Nothing says when in the range its samples were lost. Most likely it was where the fewest were
// kept, so the lowest steps are raised to one level until the lost time is used up.
void Load::spread(TimeRange range, double lost_time, double most_load) {
  std::vector<LoadStep*> steps;
  for (LoadStep& step : steps_within(range)) {
    if (step.timed != 0) steps.push_back(&step);
  }
  const auto load_of = [](const LoadStep* step) {
    return step->spent / static_cast<double>(step->timed);
  };
  std::ranges::sort(steps, {}, load_of);
  double time = lost_time;
  double length = 0;
  double level = HUGE_VAL;
  for (const LoadStep* step : steps) {
    if (load_of(step) >= level) break;
    time += step->spent;
    length += static_cast<double>(step->timed);
    level = time / length;
  }
  level = std::min(level, most_load);
  for (LoadStep* step : steps)
    step->spent = std::max(step->spent, level * static_cast<double>(step->timed));
}

Detail with_load(Detail detail, Nanoseconds step) {
  detail.time_step = step;
  detail.step_around = local_step;
  detail.cpu_time = true;
  return detail;
}

Nanoseconds shown_step(const Profile& profile, Nanoseconds loaded) {
  return (profile.coarsest_step + loaded - 1) / loaded * loaded;
}

std::optional<double> loss_factor(const Profile& profile) {
  double lost = 0;
  for (const LossyRange& lossy : profile.lossy_ranges)
    lost += static_cast<double>(lossy.lost_on_cpus());
  if (lost == 0) return 1;
  // A command may be sampled on whole CPUs, and then its losses count other programs' samples too.
  if (!profile.system_wide || profile.recorded_samples == 0) return std::nullopt;
  return 1 + lost / static_cast<double>(profile.recorded_samples);
}

}  // namespace oprof
