#pragma once

#include <string>

#include "report/gprof/target.h"

namespace oprof {

// The bytes of a gmon.out. Functions with less than `threshold` percent of the target's samples
// are left out of the histogram.
std::string gmon_file(const Profile& profile, const GmonTarget& target, double threshold);

// The target's sampled functions, for gprof's --external-symbol-table.
std::string gmon_symbol_table(const Profile& profile, const GmonTarget& target);

// The share of the target's samples, from 0 to 100, in code that gprof finds no symbol for, and so
// charges to the function before: PLT stubs, stripped code, and "NAME.cold" and its kin.
double percent_unknown_to_gprof(const Profile& profile, const GmonTarget& target);

}  // namespace oprof
