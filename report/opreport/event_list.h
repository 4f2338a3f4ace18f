#pragma once

#include "libop/query/trace_reader.h"
#include "report/opreport/options.h"
#include "report/opreport/output.h"

namespace oprof {

// opreport --events: a row for each event of the trace, and for each gap, in order.
void write_event_list(const TraceReader& trace, const ReportOptions& options, ReportOutput& out);

}  // namespace oprof
