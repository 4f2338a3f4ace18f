// opreport's side of request_protocol.h.
#pragma once

#include <functional>

#include "report/opreport/options.h"
#include "report/opreport/output.h"

namespace oprof {

bool is_request(int argc, const char* const* argv);

// Gives the exit status, as `write_report` does.
int answer_request(int argc, const char* const* argv,
                   const std::function<int(const ReportOptions&, ReportOutput&)>& write_report);

}  // namespace oprof
