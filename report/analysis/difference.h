// What changed between two profiles.
#pragma once

#include <optional>
#include <vector>

#include "libop/present/numbers.h"
#include "report/analysis/table.h"

namespace oprof {

// One function, on either side or both.
struct FunctionPair {
  std::optional<FunctionId> baseline;
  std::optional<FunctionId> changed;
};

// Every function of both tables, once. They match by name and image: its path, else its file name,
// else its name less a version number, else as the only program on each side.
std::vector<FunctionPair> match_functions(const Functions& baseline, const Functions& changed);

// Each counted event of `changed` that has a counterpart. Throws if none has.
struct EventPair {
  EventId baseline = 0;
  EventId changed = 0;
};
std::vector<EventPair> match_events(const Profile& baseline, const Profile& changed);

// Whether chance alone could well part the two shares this far: by under 3 standard errors, since
// a report makes this test on many rows.
bool within_noise(Tally baseline, Tally baseline_total, Tally changed, Tally changed_total);

struct Change {
  Tally before;
  Tally after;
  std::optional<double> percent;  // Of the share; nothing if a side has no samples.
  bool is_noise = false;
};

struct FunctionChange {
  const Breakdown* side = nullptr;  // The changed one, unless only the baseline has samples of it.
  RowKey key;                       // There, with the application that it ran in most.
  std::vector<Change> changes;      // One for each pair of events.
};

// Each function that has samples on either side. The sides' columns must be their events.
std::vector<FunctionChange> compare_functions(const Breakdown& baseline, const Breakdown& changed,
                                              const std::vector<EventPair>& events);

}  // namespace oprof
