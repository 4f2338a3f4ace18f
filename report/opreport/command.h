#pragma once

#include "report/opreport/options.h"

namespace oprof {

// Reads the session and writes the report. A failure leaves an existing output file as it was.
// Gives the exit status.
int run_opreport(const ReportOptions& options);

}  // namespace oprof
