// The formats of Perfetto and the Firefox Profiler.
#pragma once

#include "report/opreport/report.h"

namespace oprof {

// The report must have a trace.
void write_perfetto(const Report& report, ReportOutput& out);

void add_firefox_detail(Detail& detail, TimeRange stored);
void write_firefox(const Report& report, ReportOutput& out);

}  // namespace oprof
