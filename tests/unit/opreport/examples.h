#pragma once

#include <string>

#include "libop/model/profile.h"

namespace oprof::test {

// What opreport prints for the profile, with times in that zone. Arguments are split at spaces.
std::string opreport(const std::string& arguments, const Profile& profile,
                     const char* zone = "UTC");
std::string opreport(const std::string& arguments, const Profile& baseline, const Profile& changed,
                     int* status = nullptr);

// Two programs, three threads and two CPUs, with recursion, a truncated stack and unnamed code.
Profile machine_example();
// Timer samples and waits, one of them by a parked thread.
Profile waiting_example();
// The rate changed, so that no count is a whole number of mean periods.
Profile uneven_example();

// Holds what each format would take for its own syntax.
extern const char* const kHostileName;
// That name stands wherever a profiled program can put one.
Profile hostile_example();

}  // namespace oprof::test
