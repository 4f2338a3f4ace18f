#pragma once

#include "report/opreport/options.h"

namespace oprof {

// Reads the session and writes the report. A failure leaves an existing output file as it was.
void run_opreport(const ReportOptions& options);

}  // namespace oprof
