// Tells the waits that held a thread up from those of a thread that had nothing to do.
//
// Nearly all of a server's waiting is idle, so length alone finds nothing. A stall is a wait whose
// stack says so (see WaitKinds), or one that is unusual: one of a few that are far longer than the
// thread's others at that stack, in a thread that otherwise has things to do.
#pragma once

#include <string_view>

#include "libop/model/profile.h"
#include "libop/model/wait_times.h"

namespace oprof {

inline constexpr std::string_view kStallKey = "stall";  // It is never stored.

// Gives each stall's counts the label kStallKey, and the state "blocked" if they were parked. It
// needs Detail::stacks and threads, and finds unusual waits only with Detail::long_waits. Call it
// before any edit of the stacks.
void mark_stalls(Profile& profile);

// "lock", "disk", "output", "unusual", or "cpu" for a runnable thread. Empty for any other count.
std::string_view stall_of(const Profile& profile, const Count& count);

}  // namespace oprof
