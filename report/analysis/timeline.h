#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libop/present/numbers.h"
#include "report/analysis/groups.h"
#include "report/analysis/load.h"

namespace oprof {

struct TimelineStep : LoadStep {
  Tally tally;
  std::optional<GroupId> top;  // The group with the most of that.
  Tally top_tally;
  std::vector<std::string> tunables;  // Those that changed in it, as sentences.
};

// The steps of Load::of_event(), each with the event's counts. Idle CPUs are left out.
// Of a level, those are what was left at the step's end.
std::vector<TimelineStep> timeline_of(const Profile& profile, EventId event,
                                      const CountGroups& groups, Nanoseconds step);

}  // namespace oprof
