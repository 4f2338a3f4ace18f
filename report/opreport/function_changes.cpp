// opreport -l { A } { B }: by weight, or with --shares in OProfile's table.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "libop/base/text.h"
#include "report/opreport/comparison.h"

namespace oprof {
namespace {

constexpr std::size_t kDifferenceWidth = 10;

ReportRecord function_record(const SymbolRow& row, const ProfileComparison& event,
                             const Change& self, const Change* total) {
  const ShareChange share = share_change(self, event.total());
  ReportRecord record = row.record(false);
  add_tallies(record, event, self)
      .percent("diff_percent", share.percent)
      .add("within_noise", share.is_noise);
  if (total != nullptr) add_totals(record, event, *total);
  return add_change(record, total != nullptr ? *total : self);
}

// One event's functions, largest change first.
class FunctionChanges {
 public:
  FunctionChanges(const ComparedReports& reports, const ProfileComparison& event)
      : event_(event),
        by_total_(reports.options.sorts_by_total()),
        sizes_(reports.functions.size()) {
    if (by_total_) {
      sums_ = compare_calls(event, reports.functions);
    } else {
      sums_.self = compare_functions(event, reports.functions);
    }
    for (std::uint32_t frame = 1; frame < reports.functions.size(); ++frame) {
      if (change(frame).empty()) continue;
      SymbolRow row = reports.row(frame);
      if (!is_listed(*row.report, row.key.function)) continue;
      ++listed_;
      // Rows are sorted by their cells.
      sizes_[frame].weight = std::llround(change(frame).size() * kSortPrecision);
      row.cells = {&sizes_[frame], 1};
      if (reports.shows(event, change(frame))) rows_.push_back(std::move(row));
    }
    sort_rows(reports.options, rows_);
  }

  [[nodiscard]] const std::vector<SymbolRow>& rows() const { return rows_; }

  void write_text(const SymbolLayout& layout, bool with_rest, ReportOutput& out) const {
    std::vector<bool> shown(sizes_.size());
    for (const SymbolRow& row : rows_) {
      out.line(change_fields(event_, change(row.id)) + layout.address(row.address) +
               layout.source_line(row.line) + layout.names(row));
      shown[row.id] = true;
    }
    if (!with_rest) return;
    // Totals overlap, and so have no sum.
    if (by_total_) return write_hidden(listed_ - rows_.size(), out);
    Change rest;
    for (std::uint32_t frame = 1; frame < shown.size(); ++frame) {
      if (!shown[frame]) rest += change(frame);
    }
    write_rest(event_, rest, listed_ - rows_.size(), out);
  }

  void write_records(const Report& report, RecordWriter& writer) const {
    const Change nothing;
    writer.name_fields(function_record({&report}, event_, nothing, by_total_ ? &nothing : nullptr));
    for (const SymbolRow& row : rows_) {
      const Change total = change(row.id);
      writer.write(function_record(row, event_, event_.change(sums_.self[row.id]),
                                   by_total_ ? &total : nullptr));
    }
  }

 private:
  static constexpr double kSortPrecision = 1000;

  [[nodiscard]] Change change(std::uint32_t frame) const {
    return event_.change((by_total_ ? sums_.total : sums_.self)[frame]);
  }

  const ProfileComparison& event_;
  bool by_total_;
  ComparedCalls sums_;
  std::vector<Tally> sizes_;
  std::vector<SymbolRow> rows_;
  std::size_t listed_ = 0;
};

class ShareChanges {
 public:
  explicit ShareChanges(const ComparedReports& reports)
      : reports_(reports), shares_(reports.functions.size()) {
    for (const ProfileComparison& event : reports.events)
      amounts_.push_back(compare_functions(event, reports.functions));
    for (std::uint32_t frame = 1; frame < shares_.size(); ++frame) add_row(frame);
    sort_rows(reports.options, rows_);
  }

  void write_text(ReportOutput& out) const {
    const SymbolLayout layout(reports_.after, rows_);
    if (reports_.options.header) write_header(layout, out);
    std::vector<Tally> running(amounts_.size());
    for (const SymbolRow& row : rows_) {
      std::string line = layout.address(row.address);
      for (std::size_t i = 0; i < amounts_.size(); ++i)
        line += fields(layout, reports_.events[i], change(i, row.id), running[i]);
      out.line(line + layout.source_line(row.line) + layout.names(row));
    }
  }

  void write_records(ReportOutput& out) const {
    RecordWriter writer = reports_.record_writer("comparison", out);
    writer.name_fields(function_record({&reports_.after}, reports_.events[0], {}, nullptr));
    for (const SymbolRow& row : rows_) {
      for (std::size_t i = 0; i < amounts_.size(); ++i) {
        if (!change(i, row.id).empty())
          writer.write(function_record(row, reports_.events[i], change(i, row.id), nullptr));
      }
    }
    writer.finish();
  }

 private:
  [[nodiscard]] Change change(std::size_t event, std::uint32_t frame) const {
    return reports_.events[event].change(amounts_[event][frame]);
  }
  [[nodiscard]] std::size_t column_of(const ProfileComparison& event) const {
    return reports_.after.columns.of({.event = event.after.event});
  }

  void add_row(std::uint32_t frame) {
    bool sampled = false;
    for (std::size_t i = 0; i < amounts_.size(); ++i) {
      const Change row = change(i, frame);
      sampled |= !row.empty();
      // What has gone sorts by the share that it had.
      const SideId side = row.tallies[kAfter].empty() ? kBefore : kAfter;
      const double share = percent_of(row.tallies[side], reports_.events[i].total().tallies[side]);
      shares_[frame].push_back({.weight = static_cast<std::uint64_t>(share * 1e12)});
    }
    const std::optional<double> percent =
        share_change(change(0, frame), reports_.events[0].total()).percent;
    if (!sampled || (percent && std::abs(*percent) < reports_.options.threshold.value_or(0)))
      return;
    rows_.push_back(reports_.row(frame));
    rows_.back().cells = shares_[frame];
  }

  void write_header(const SymbolLayout& layout, ReportOutput& out) const {
    reports_.write_sides(out);
    std::string titles;
    for (const ProfileComparison& event : reports_.events) {
      out.line(fmt::format("Totals: {} before, {} after", total_text(event, kBefore),
                           total_text(event, kAfter)));
      titles += layout.count_title(column_of(event));
      add_field(titles, "diff %", kDifferenceWidth);
    }
    out.line("Note: diff % is the change in share; ~ marks one that is within sampling noise");
    out.line(layout.title(titles));
  }

  static std::string total_text(const ProfileComparison& comparison, SideId side) {
    const Event& event = comparison.side(side).profile->events[comparison.side(side).event];
    return fmt::format("{}{} {}",
                       format_weight(comparison.total().tallies[side].weight, event.measure.unit),
                       event.measure.unit == Unit::kEvents ? "" : " of", printable(event.name));
  }

  std::string fields(const SymbolLayout& layout, const ProfileComparison& event,
                     const Change& change, Tally& running) const {
    const Scale& scale = reports_.after.scales[event.after.event];
    const auto [before, after] = change.tallies;
    const ShareChange share = share_change(change, event.total());
    const bool gone = after.empty() && !before.empty();
    running += after;
    std::string line;
    layout.add_count(
        line, column_of(event),
        gone ? reports_.before.scales[event.before.event].value(before) : scale.value(after),
        scale.value(running), gone ? "---" : format_percent(percent_of(after, scale.total)),
        percent_of(running, scale.total));
    std::string difference = gone ? "---" : "+++";
    if (share.percent || change.empty()) {
      const double percent = share.percent.value_or(0);
      const std::string size(trim(format_percent(std::abs(percent))));
      difference = fmt::format("{:>8}", (percent > 0 ? "+" : percent < 0 ? "-" : "") + size);
    }
    add_field(line, share.is_noise ? difference + "~" : difference, kDifferenceWidth);
    return line;
  }

  const ComparedReports& reports_;
  std::vector<std::vector<Amounts>> amounts_;  // By event, then by frame.
  std::vector<std::vector<Tally>> shares_;     // By frame, then by event: what rows are sorted by.
  std::vector<SymbolRow> rows_;
};

}  // namespace

void write_function_changes(const ComparedReports& reports, ReportOutput& out) {
  if (reports.options.writes_records()) {
    RecordWriter writer = reports.record_writer("comparison", out);
    for (const ProfileComparison& event : reports.events)
      FunctionChanges(reports, event).write_records(reports.after, writer);
    return writer.finish();
  }
  std::vector<FunctionChanges> tables;
  tables.reserve(reports.events.size());
  std::vector<SymbolRow> rows;
  for (const ProfileComparison& event : reports.events) {
    const FunctionChanges& table = tables.emplace_back(reports, event);
    rows.insert(rows.end(), table.rows().begin(), table.rows().end());
  }
  const SymbolLayout layout(reports.after, rows);
  reports.write_text(layout.title(""), out, [&](const ProfileComparison& event) {
    tables[&event - reports.events.data()].write_text(layout, reports.options.header, out);
  });
}

void write_share_changes(const ComparedReports& reports, ReportOutput& out) {
  const ShareChanges table(reports);
  reports.options.writes_records() ? table.write_records(out) : table.write_text(out);
}

}  // namespace oprof
