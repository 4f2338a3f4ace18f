// opreport -l { A } { B }
#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/difference.h"
#include "report/opreport/symbol_layout.h"
#include "report/opreport/writers.h"

namespace oprof {
namespace {

constexpr std::size_t kDifferenceWidth = 10;

class ComparisonView {
 public:
  ComparisonView(const Report& baseline, const Report& changed)
      : old_(baseline), new_(changed), events_(match_events(baseline.profile, changed.profile)) {
    for (FunctionChange& row : compare_functions(baseline, changed, events_))
      add_row(std::move(row));
    for (SymbolRow& row : rows_) row.cells = sort_cells_[row.id];
    sort_rows(changed.options, rows_);
  }

  void write_text(ReportOutput& out) const {
    const SymbolLayout layout(new_, rows_);
    if (new_.options.header) write_header(layout, out);
    std::vector<Tally> running(events_.size());
    for (const SymbolRow& row : rows_) {
      std::string line = layout.address(row.address);
      for (std::size_t i = 0; i < events_.size(); ++i) {
        line += fields(layout, events_[i], changes_[row.id][i], running[i]);
      }
      out.line(line + layout.source_line(row.line) + layout.names(row));
    }
  }

  void write_records(ReportOutput& out) const {
    RecordWriter writer(new_.options, out, "comparison", [&](JsonWriter& json) {
      describe_profile(new_, json);
      describe_profile(old_, json.key("baseline").begin_object());
      json.end_object();
    });
    writer.name_fields(record({&new_}, events_[0], {}));
    for (const SymbolRow& row : rows_) {
      for (std::size_t i = 0; i < events_.size(); ++i) {
        const Change& change = changes_[row.id][i];
        if (change.before.empty() && change.after.empty()) continue;
        writer.write(record(row, events_[i], change));
      }
    }
    writer.finish();
  }

 private:
  [[nodiscard]] ReportRecord record(const SymbolRow& row, EventPair event,
                                    const Change& change) const {
    return row.record(false)
        .cell(new_, column_of(event), change.after)
        .share("baseline", change.before, old_.scales[event.baseline].total)
        .percent("diff_percent", change.percent)
        .add("within_noise", change.is_noise);
  }

  [[nodiscard]] std::size_t column_of(EventPair event) const {
    return new_.columns.of({.event = event.changed});
  }

  void add_row(FunctionChange row) {
    const std::optional<double> percent = row.changes[0].percent;
    if (percent && std::abs(*percent) < new_.options.threshold.value_or(0)) return;
    std::vector<Tally> by_share;
    for (std::size_t i = 0; i < events_.size(); ++i) {
      // What has gone sorts by the share that it had.
      const Change& change = row.changes[i];
      const double share = change.after.empty()
                               ? percent_of(change.before, old_.scales[events_[i].baseline].total)
                               : percent_of(change.after, new_.scales[events_[i].changed].total);
      by_share.push_back({.weight = static_cast<std::uint64_t>(share * 1e12)});
    }
    rows_.push_back(SymbolRow::of(row.side == &new_ ? new_ : old_, row.key,
                                  static_cast<RowId>(changes_.size())));
    changes_.push_back(std::move(row.changes));
    sort_cells_.push_back(std::move(by_share));
  }

  void write_header(const SymbolLayout& layout, ReportOutput& out) const {
    const Report& report = new_;
    out.line(cpu_line(report.profile));
    std::string titles;
    for (const EventPair event : events_) {
      out.line(counted_line(report.profile.events[event.changed], report.scales[event.changed]));
      titles += layout.count_title(column_of(event));
      add_field(titles, "diff %", kDifferenceWidth);
    }
    for (const std::string& line : remark_lines(report.profile, report.scales)) out.line(line);
    for (const std::string& line : remark_lines(old_.profile, old_.scales)) {
      out.line("In the baseline, " + to_lower(line.substr(0, 1)) + line.substr(1));
    }
    for (const EventPair event : events_) {
      out.line(fmt::format("Totals: {} before, {} after", total_text(old_, event.baseline),
                           total_text(report, event.changed)));
    }
    out.line("Note: diff % is the change in share; ~ marks one that is within sampling noise");
    out.line(layout.title(titles));
  }

  static std::string total_text(const Report& report, EventId id) {
    const Event& event = report.profile.events[id];
    return fmt::format("{}{} {}", format_weight(report.scales[id].total.weight, event.measure.unit),
                       event.measure.unit == Unit::kEvents ? "" : " of", printable(event.name));
  }

  std::string fields(const SymbolLayout& layout, EventPair event, const Change& change,
                     Tally& running) const {
    const Scale& scale = new_.scales[event.changed];
    const bool gone = change.after.empty() && !change.before.empty();
    running += change.after;
    std::string line = layout.count(
        column_of(event),
        gone ? old_.scales[event.baseline].value(change.before) : scale.value(change.after),
        scale.value(running), gone ? "---" : format_percent(percent_of(change.after, scale.total)),
        percent_of(running, scale.total));
    std::string difference = gone ? "---" : "+++";
    if (change.percent || (change.after.empty() && !gone)) {
      const double percent = change.percent.value_or(0);
      const std::string size(trim(format_percent(std::abs(percent))));
      difference = fmt::format("{:>8}", (percent > 0 ? "+" : percent < 0 ? "-" : "") + size);
    }
    add_field(line, change.is_noise ? difference + "~" : difference, kDifferenceWidth);
    return line;
  }

  const Report& old_;
  const Report& new_;
  std::vector<EventPair> events_;
  std::vector<SymbolRow> rows_;
  // Both are by SymbolRow::id, then as `events_`.
  std::vector<std::vector<Change>> changes_;
  std::vector<std::vector<Tally>> sort_cells_;
};

}  // namespace

void write_comparison(const Report& baseline, const Report& changed, ReportOutput& out) {
  const ComparisonView view(baseline, changed);
  changed.options.writes_records() ? view.write_records(out) : view.write_text(out);
}

}  // namespace oprof
