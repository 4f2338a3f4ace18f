// Each writes one view: as text, or as records where the options ask for JSON or CSV.
#pragma once

#include <string>
#include <vector>

#include "report/opreport/report.h"

namespace oprof {

void write_summary(const Report& report, ReportOutput& out);
void write_symbols(const Report& report, ReportOutput& out);  // Also with details.
void write_lines(const Report& report, ReportOutput& out);
void write_call_graph(const Report& report, ReportOutput& out);
void write_tree(const Report& report, ReportOutput& out);
void write_comparison(const Report& baseline, const Report& changed, ReportOutput& out);
void write_quality(const Report& report, ReportOutput& out);

// The step to load a timeline of that time with.
Nanoseconds timeline_step(const ReportOptions& options, TimeRange range);
void write_timeline(const Report& report, Nanoseconds loaded_step, ReportOutput& out);

Detail waiting_detail(ReportView view, TimeRange range);
// Names on stderr the view that each of the profile's events has of its own.
void suggest_waiting_views(const Profile& profile);
void write_waiting(const Report& report, ReportOutput& out);

void write_sessions(const std::vector<StoredProfile>& sessions, const std::vector<Damage>& damage,
                    const ReportOptions& options, ReportOutput& out);

// Formats of their own.
void write_xml(const Report& report, ReportOutput& out);
void write_folded(const Report& report, ReportOutput& out);
void write_pprof(const Report& report, ReportOutput& out);
void write_callgrind(const Report& report, ReportOutput& out);

}  // namespace oprof
