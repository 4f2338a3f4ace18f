#pragma once

#include <optional>
#include <string>

#include "report/gprof/target.h"

namespace oprof {

// The bytes of a gmon.out. Functions with less than `threshold` percent of the target's samples
// are left out of the histogram.
std::string gmon_file(const Profile& profile, const GmonTarget& target, double threshold);

// The target's sampled functions, for gprof's --external-symbol-table.
std::string gmon_symbol_table(const Profile& profile, const GmonTarget& target);

// What to tell the user if some samples lie in code that gprof cannot name.
std::optional<std::string> unnamed_code_warning(const Profile& profile, const GmonTarget& target);

}  // namespace oprof
