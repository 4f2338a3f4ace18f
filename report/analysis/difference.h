// What is the same thing in two profiles.
#pragma once

#include <optional>
#include <vector>

#include "libop/present/numbers.h"
#include "report/analysis/functions.h"

namespace oprof {

// Takes out of both what differs between any two runs: the thread ids in wakers' names, and the
// process ids in those of generated code. Threads that bear the name of the baseline's program get
// that of its counterpart. Parked threads become blocked ones, since they may be parked in only
// one.
void align_profiles(Profile& baseline, Profile& changed);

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

}  // namespace oprof
