// From options to output, apart from where the profile comes from.
#pragma once

#include "report/opreport/options.h"
#include "report/opreport/output.h"

namespace oprof {

class TraceReader;

// The least that the view needs, of a session that holds that time.
Detail detail_for(const ReportOptions& options, Separation separation, TimeRange stored);

// The profile must have been loaded with `detail`, or more.
void render_report(Profile profile, const Detail& detail, const ReportOptions& options,
                   ReportOutput& out, const TraceReader* trace = nullptr);
// Gives the exit status that --fail-above asks for.
int render_comparison(Profile baseline, Profile changed, ReportOptions options, ReportOutput& out);

}  // namespace oprof
