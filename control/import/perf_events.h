// What perf's events are called here.
#pragma once

#include <vector>

#include "control/import/perf_file.h"
#include "libop/model/catalog.h"

namespace oprof {

bool is_perf_clock(const perf_event_attr& attr);
// The event of `perf record --off-cpu`.
bool is_off_cpu(const PerfEventEntry& entry);

// One for each of the file's, without stacks. No two are so alike that a report would sum them.
std::vector<Event> describe_events(const PerfFile& file);

}  // namespace oprof
