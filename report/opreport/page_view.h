#pragma once

#include "report/opreport/report.h"

namespace oprof {

Detail page_detail(const ReportOptions& options, TimeRange stored);

// --format=html. `baseline` is null unless it is a comparison.
void write_page(const Report& report, const Report* baseline, ReportOutput& out);

}  // namespace oprof
