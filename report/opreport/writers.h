// What opreport writes besides the views of one profile.
#pragma once

#include <vector>

#include "report/opreport/report.h"

namespace oprof {

void write_sessions(const std::vector<StoredProfile>& sessions, const std::vector<Damage>& damage,
                    const ReportOptions& options, ReportOutput& out);

// Formats of their own.
void write_xml(const Report& report, ReportOutput& out);
void write_folded(const Report& report, ReportOutput& out);
void write_pprof(const Report& report, ReportOutput& out);
void write_callgrind(const Report& report, ReportOutput& out);
void add_massif_detail(Detail& detail, TimeRange stored);
void write_massif(const Report& report, ReportOutput& out);

}  // namespace oprof
