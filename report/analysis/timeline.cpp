#include "report/analysis/timeline.h"

#include <map>

#include "report/analysis/transform.h"

namespace oprof {

std::vector<TimelineStep> timeline_of(const Profile& profile, EventId event,
                                      const CountGroups& groups, Nanoseconds step) {
  const Load load = Load::of_event(profile, event, step);
  std::vector<TimelineStep> steps;
  for (const LoadStep& one : load.steps()) steps.push_back({one});
  if (steps.empty()) return steps;
  std::vector<std::map<GroupId, Tally>> parts(steps.size());
  for (const Count& count : profile.counts) {
    if (count.event != event || is_idle(profile, profile.tasks[count.task])) continue;
    const std::size_t at = load.index_of(count.time);
    steps[at].tally += Tally::of(count);
    // Parked threads would be the top of every step.
    if (!is_parked(profile, count)) parts[at][groups.of(count)] += Tally::of(count);
  }
  for (std::size_t at = 0; at < steps.size(); ++at) {
    for (const auto& [group, tally] : parts[at]) {
      if (steps[at].top && tally.weight <= steps[at].top_tally.weight) continue;
      steps[at].top = group;
      steps[at].top_tally = tally;
    }
  }
  return steps;
}

}  // namespace oprof
