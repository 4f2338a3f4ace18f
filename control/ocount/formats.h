#pragma once

#include <string>
#include <vector>

#include "control/ocount/request.h"
#include "control/ocount/tally.h"
#include "events/resolve.h"

namespace oprof {

// In the request's format. `now` is printed only for an interval.
std::string format_tally(const CountRequest& request, const std::vector<ResolvedEvent>& events,
                         const CountTotal& tally, WallTime now);

// EVENT[:mask[:kernel:user]]
std::string count_label(const Event& event);

}  // namespace oprof
