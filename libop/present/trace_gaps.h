// What is said of the events that a trace lacks.
#pragma once

#include <string>
#include <vector>

#include "libop/model/trace.h"

namespace oprof {

// By cause.
std::vector<Loss> dropped_in(const std::vector<TraceGap>& gaps);
// "12 events dropped: the ring was full"
std::string describe_dropped(const Loss& loss);
// The same, and the remedy.
std::string explain_dropped(const Loss& loss);

}  // namespace oprof
