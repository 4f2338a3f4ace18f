#pragma once

#include "control/ocount/request.h"

namespace oprof {

// Counts, prints, and gives the exit status: the command's, if there is one.
int run_counting(const CountRequest& request);

}  // namespace oprof
