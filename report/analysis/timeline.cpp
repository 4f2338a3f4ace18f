#include "report/analysis/timeline.h"

#include <map>

#include "report/analysis/levels.h"
#include "report/analysis/transform.h"
#include "report/analysis/tunables.h"

namespace oprof {
namespace {

// A tie goes by name, since ids depend on the order of loading.
void name_top(TimelineStep& step, const std::map<GroupId, Tally>& parts,
              const CountGroups& groups) {
  for (const auto& [group, tally] : parts) {
    if (step.top &&
        (tally.weight == step.top_tally.weight ? groups.name(group) >= groups.name(*step.top)
                                               : tally.weight < step.top_tally.weight)) {
      continue;
    }
    step.top = group;
    step.top_tally = tally;
  }
}

void add_timeline_levels(const Profile& profile, EventId event, const CountGroups& groups,
                         std::vector<TimelineStep>& steps) {
  std::vector<TimeRange> times;
  times.reserve(steps.size());
  for (const TimelineStep& step : steps) times.push_back(step.time);
  std::vector<std::map<GroupId, Tally>> changes(steps.size() + 1);
  for (const LevelSpan& span : level_spans(profile, event, times)) {
    const Count& count = *span.count;
    changes[span.first][groups.of(count)] += Tally::of(count);
    changes[span.end][groups.of(count)] += {0 - count.samples, 0 - count.weight};
  }
  std::map<GroupId, Tally> parts;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    for (const auto& [group, change] : changes[at]) {
      if ((parts[group] += change).empty()) parts.erase(group);
    }
    for (const auto& [group, tally] : parts) steps[at].tally += tally;
    name_top(steps[at], parts, groups);
  }
}

}  // namespace

std::vector<TimelineStep> timeline_of(const Profile& profile, EventId event,
                                      const CountGroups& groups, Nanoseconds step) {
  const Load load = Load::of_event(profile, event, step);
  std::vector<TimelineStep> steps;
  for (const LoadStep& one : load.steps()) steps.push_back({one});
  if (steps.empty()) return steps;
  for (const TunableChange& change : tunable_changes(profile)) {
    steps[load.index_of(change.after->time)].tunables.push_back(change.describe());
  }
  if (profile.events[event].measure.is_level) {
    add_timeline_levels(profile, event, groups, steps);
    return steps;
  }
  std::vector<std::map<GroupId, Tally>> parts(steps.size());
  for (const Count& count : profile.counts) {
    if (count.event != event || is_idle_time(profile, count)) continue;
    const std::size_t at = load.index_of(count.time);
    steps[at].tally += Tally::of(count);
    // Parked threads would be the top of every step.
    if (!is_parked(profile, count)) parts[at][groups.of(count)] += Tally::of(count);
  }
  for (std::size_t at = 0; at < steps.size(); ++at) name_top(steps[at], parts[at], groups);
  return steps;
}

}  // namespace oprof
