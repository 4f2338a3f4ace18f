// opreport { A } { B }: what its views have in common.
#pragma once

#include <string>
#include <vector>

#include "report/analysis/changes.h"
#include "report/opreport/symbol_layout.h"

namespace oprof {

struct ComparedReports {
  const Report& before;
  const Report& after;
  const ReportOptions& options;
  const MatchedFunctions functions;
  const std::vector<ProfileComparison> events;

  ComparedReports(const Report& baseline, const Report& changed,
                  std::vector<ProfileComparison> compared);

  // With the frame as its id.
  [[nodiscard]] SymbolRow row(std::uint32_t frame) const;

  // All of it up to the totals.
  void write_sides(ReportOutput& out) const;
  // Calls write() for each event, below the header and a line of titles that ends in `names`.
  void write_text(const std::string& names, ReportOutput& out,
                  const std::function<void(const ProfileComparison&)>& write) const;
  void write_header(ReportOutput& out) const;
  [[nodiscard]] RecordWriter record_writer(std::string_view view, ReportOutput& out) const;

  // Whether its row passes the threshold. Text also folds away noise and trifles, unless that is 0.
  [[nodiscard]] bool shows(const ProfileComparison& event, const Change& change) const;
};

// "before", "after", "change" and "change %", and a row's figures below them.
std::string change_titles(const ProfileComparison& event);
std::string change_fields(const ProfileComparison& event, const Change& change);

// A side that lost more of its samples cannot vouch for its total.
inline constexpr double kMostLostPercent = 2;
// Of all samples, or of those that share their rings with `event`.
double lost_percent(const Profile& profile, const Event* event = nullptr);

// "1.2 s before, 1.5 s after: +25.0%"
std::string describe_change(const ProfileComparison& event, const Change& change);
// The line for all the rows that are not shown, if there are any.
void write_rest(const ProfileComparison& event, const Change& rest, std::size_t rows,
                ReportOutput& out);

// The same for rows that have no sum.
void write_hidden(std::size_t rows, ReportOutput& out);

// The fields of a cell, and baseline_samples, baseline_weight and baseline_percent.
ReportRecord& add_tallies(ReportRecord& record, const ProfileComparison& event,
                          const Change& change);
// The same as total_... and baseline_total_...
ReportRecord& add_totals(ReportRecord& record, const ProfileComparison& event,
                         const Change& change);
// "before", "after", "change", "noise", "change_percent" and "change_is_noise".
ReportRecord& add_change(ReportRecord& record, const Change& change);

void write_function_changes(const ComparedReports& reports, ReportOutput& out);
void write_share_changes(const ComparedReports& reports, ReportOutput& out);
void write_call_changes(const ComparedReports& reports, ReportOutput& out);
void write_tree_changes(const ComparedReports& reports, ReportOutput& out);
void write_wall_changes(const ComparedReports& reports, ReportOutput& out);
void write_folded_changes(const ComparedReports& reports, ReportOutput& out);

}  // namespace oprof
