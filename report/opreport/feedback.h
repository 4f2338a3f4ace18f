// Profiles of one binary, for the compiler or the optimizer that builds it anew.
#pragma once

#include "report/opreport/report.h"

namespace oprof {

// In the options' format. Throws Error unless the profile comes to one binary that was sampled.
void write_feedback(const Report& report, ReportOutput& out);

}  // namespace oprof
