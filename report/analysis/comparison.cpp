#include "report/analysis/comparison.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/present/heap.h"
#include "libop/present/hosts.h"
#include "libop/query/event_coverage.h"
#include "report/analysis/load.h"

namespace oprof {
namespace {

// Chance makes a total grow by this many standard errors once in 200 times. A row must pass more,
// since a report tests many.
constexpr double kTotalErrors = 2.576;
constexpr double kRowErrors = 3;

// The same for a standard error that was estimated from a few runs: the 99.5th percentile of
// Student's t.
double errors_for(std::size_t degrees_of_freedom) {
  constexpr std::array kFirst = {63.657, 9.925, 5.841, 4.604, 4.032,
                                 3.707,  3.499, 3.355, 3.250, 3.169};
  if (degrees_of_freedom <= kFirst.size()) return kFirst[degrees_of_freedom - 1];
  const auto degrees = static_cast<double>(degrees_of_freedom);
  return kTotalErrors + 4.916 / degrees + 10.1 / (degrees * degrees);  // Within 0.003.
}

// A command that was cut off, as by operf --duration, has no total.
bool is_of_a_command(const Profile& profile) {
  if (profile.system_wide) return false;
  if (!profile.runs.empty()) return std::ranges::count(profile.runs, 0, &Process::end) == 0;
  // Format 1 and imported profiles name their command, but list no runs.
  return !profile.command.empty() && !profile.command.starts_with("pid ");
}

// The runs follow one another, so a process belongs to the last that started before it.
std::vector<std::uint32_t> runs_by_task(const Profile& profile) {
  std::vector<std::uint32_t> runs;
  runs.reserve(profile.tasks.size());
  for (const Task& task : profile.tasks) {
    // A process's start is stored less finely than a task's.
    const auto later = std::ranges::upper_bound(profile.runs, task.process_start + kMicrosecond, {},
                                                &Process::start);
    runs.push_back(later == profile.runs.begin() ? 0 : later - profile.runs.begin() - 1);
  }
  return runs;
}

ComparedSide side_of(const Profile& profile, EventId event, bool by_rate) {
  ComparedSide side{&profile, event};
  const Measure measure = profile.events[event].measure;
  const Tally total = scales_of(profile)[event].total;
  const bool counts_every_hit = total.weight == total.samples;
  if (measure.sampled && !counts_every_hit && total.samples != 0) {
    side.period = static_cast<double>(total.weight) / static_cast<double>(total.samples);
  }
  if (!measure.sampled) side.period = static_cast<double>(heap_sample_bytes(profile.events[event]));
  if (!by_rate && profile.runs.size() > 1) {
    side.runs = profile.runs.size();
    side.divisor = static_cast<double>(side.runs);
    side.run_of_task = runs_by_task(profile);
  } else if (by_rate && !measure.is_level) {
    const Nanoseconds time =
        profile.host_time != 0 ? host_time_of(profile, event) : recorded_time(profile, event);
    side.divisor = static_cast<double>(std::max<Nanoseconds>(time, 1)) / kSecond;
  } else if (by_rate && profile.host_time != 0) {
    side.divisor = static_cast<double>(host_names(profile).size());
  }
  return side;
}

}  // namespace

Change& Change::operator+=(const Change& other) {
  tallies[kBefore] += other.tallies[kBefore];
  tallies[kAfter] += other.tallies[kAfter];
  before += other.before;
  after += other.after;
  noise = std::hypot(noise, other.noise);
  return *this;
}

ProfileComparison::ProfileComparison(const Profile& baseline, const Profile& changed,
                                     EventPair events, bool whole)
    : by_rate(!whole || !is_of_a_command(baseline) || !is_of_a_command(changed)),
      before(side_of(baseline, events.baseline, by_rate)),
      after(side_of(changed, events.changed, by_rate)) {
  // A side that the filters left empty was sampled too.
  if (before.period == 0) before.period = after.period;
  if (after.period == 0) after.period = before.period;
  if (before.runs + after.runs > 2) {
    spread_factor = errors_for(before.runs + after.runs - 2) *
                    std::sqrt(1 / before.divisor + 1 / after.divisor);
  }
  Amounts all;
  for_each_run([&](SideId id, const CountFilter& filter) {
    Tally run;
    for (const Count& count : side(id).profile->counts) {
      if (filter(count)) run += Tally::of(count);
    }
    all[id].add_run(run);
  });
  total_ = change(all, kTotalErrors);
}

std::string ProfileComparison::describe() const {
  const auto has_many_hosts = [](const ComparedSide& its) {
    return its.profile->host_time != 0 && host_names(*its.profile).size() > 1;
  };
  if (by_rate && (has_many_hosts(before) || has_many_hosts(after))) {
    return event().measure.is_level ? "Comparing the means of the hosts"
                                    : "Comparing rates, for each second that a host recorded";
  }
  if (by_rate && event().measure.is_level) return "Comparing what was left at the end of each side";
  if (by_rate) return "Comparing rates, for each second that was recorded";
  if (before.runs + after.runs == 2) return "Comparing the totals of two runs";
  return fmt::format(
      "Comparing totals, as the mean of {} {} before and {} after; their spread counts as noise",
      before.runs, before.runs == 1 ? "run" : "runs", after.runs);
}

void ProfileComparison::for_each_run(
    const std::function<void(SideId, const CountFilter&)>& visit) const {
  for (const SideId id : {kBefore, kAfter}) {
    const ComparedSide& its = side(id);
    for (std::size_t run = 0; run < its.runs; ++run) {
      visit(id, [&](const Count& count) {
        return count.event == its.event && (its.runs == 1 || its.run_of_task[count.task] == run);
      });
    }
  }
}

Change ProfileComparison::change(const Amounts& amounts) const {
  return change(amounts, kRowErrors);
}

// Noise is the larger of what sampling explains, were samples independent and nothing had changed,
// and of what the runs' own spread does.
Change ProfileComparison::change(const Amounts& amounts, double standard_errors) const {
  const auto old_weight = static_cast<double>(amounts[kBefore].tally.weight);
  const auto new_weight = static_cast<double>(amounts[kAfter].tally.weight);
  Change result{{amounts[kBefore].tally, amounts[kAfter].tally},
                old_weight / before.divisor,
                new_weight / after.divisor};
  const double pooled = (old_weight + new_weight) / (before.divisor + after.divisor);
  result.noise =
      standard_errors *
      std::sqrt(pooled * (before.period / before.divisor + after.period / after.divisor));
  if (spread_factor == 0) return result;
  const double deviations = amounts[kBefore].squares - old_weight * result.before +
                            amounts[kAfter].squares - new_weight * result.after;
  const double variance =
      std::max(deviations, 0.0) / static_cast<double>(before.runs + after.runs - 2);
  result.noise = std::max(result.noise, spread_factor * std::sqrt(variance));
  return result;
}

ShareChange share_change(const Change& row, const Change& total) {
  const auto [before, after] = row.tallies;
  const auto [old_total, new_total] = total.tallies;
  ShareChange change{.is_noise = within_noise(before, old_total, after, new_total)};
  if (before.weight != 0 && after.weight != 0) {
    change.percent = 100 * (percent_of(after, new_total) / percent_of(before, old_total) - 1);
  }
  return change;
}

}  // namespace oprof
