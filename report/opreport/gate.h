// --fail-above
#pragma once

#include "report/opreport/comparison.h"

namespace oprof {

inline constexpr int kExitGrew = 3;

// Throws if a side cannot vouch for its total, as after a crash.
void check_fit_for_gate(const Profile& baseline, const Profile& changed);

// Says on stderr whether what is selected grew by more than that, and gives kExitGrew or 0.
[[nodiscard]] int judge_growth(const std::vector<ProfileComparison>& events, double most_percent);

}  // namespace oprof
