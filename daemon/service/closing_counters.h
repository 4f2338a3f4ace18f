#pragma once

#include "daemon/sources/source.h"
#include "libop/upkeep/log_file.h"

namespace oprof {

// The "Nr. ...: N" lines that a log ends in.
void log_closing_counters(LogFile& log, const CollectorStatistics& statistics);

}  // namespace oprof
