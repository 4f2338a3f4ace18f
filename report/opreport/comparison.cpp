// opreport -l { A } { B }
#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/analysis/difference.h"
#include "report/opreport/symbol_layout.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

constexpr std::size_t kDifferenceWidth = 10;

struct Change {
  Tally before;
  Tally after;
  std::optional<double> percent;  // Of the share; nothing if a side has no samples.
  bool is_noise = false;
};

// One side's functions, each with the application that it ran in most.
struct ComparedSide {
  const Report& report;
  TallyTable table;  // A row per FunctionId.
  std::vector<ImageId> applications;

  explicit ComparedSide(const Report& side)
      : report(side), table(side.columns.size()), applications(side.functions.size()) {
    for (FunctionId id = 0; id < side.functions.size(); ++id) table.row({.function = id});
    const TallyTable rows = tabulate(side, [&](const Count& count) {
      RowKey key = function_key(side, count);
      key.label = kNoLabel;
      return key;
    });
    std::vector<std::uint64_t> heaviest(applications.size());
    for (RowId row = 0; row < rows.size(); ++row) {
      const RowKey& key = rows.key(row);
      table.add(key.function, rows.cells(row));
      if (rows.cells(row)[0].weight < heaviest[key.function]) continue;
      heaviest[key.function] = rows.cells(row)[0].weight;
      applications[key.function] = key.application;
    }
  }

  [[nodiscard]] std::size_t column_of(EventId event) const {
    return report.columns.of({.event = event});
  }
  [[nodiscard]] Tally tally(std::optional<FunctionId> function, EventId event) const {
    return function ? table.cells(*function)[column_of(event)] : Tally{};
  }
  [[nodiscard]] Tally total(EventId event) const { return report.scales[event].total; }
  [[nodiscard]] SymbolRow row(FunctionId function) const {
    SymbolRow row = SymbolRow::of(report, table, function);
    row.key.application = applications[function];
    row.key.image = report.image_of(function);
    return row;
  }
};

class ComparisonView {
 public:
  ComparisonView(const Report& baseline, const Report& changed)
      : old_(baseline), new_(changed), events_(match_events(baseline.profile, changed.profile)) {
    for (const FunctionPair& pair : match_functions(baseline.functions, changed.functions)) {
      add_row(pair);
    }
    for (SymbolRow& row : rows_) row.cells = sort_cells_[row.id];
    sort_rows(changed.options, rows_);
  }

  void write_text(ReportOutput& out) const {
    const SymbolLayout layout(new_.report, rows_);
    if (new_.report.options.header) write_header(layout, out);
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
    RecordWriter writer(new_.report.options, out, "comparison", [&](JsonWriter& json) {
      describe_profile(new_.report, json);
      describe_profile(old_.report, json.key("baseline").begin_object());
      json.end_object();
    });
    writer.name_fields(record({&new_.report}, events_[0], {}));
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
    using Value = ReportRecord::Value;
    return row.record(false)
        .cell(new_.report, new_.column_of(event.changed), change.after)
        .share("baseline", change.before, old_.total(event.baseline))
        .add("diff_percent", change.percent ? Value(rounded_percent(*change.percent)) : Value())
        .add("within_noise", change.is_noise);
  }

  [[nodiscard]] Change change_of(const FunctionPair& pair, EventPair event) const {
    Change change{old_.tally(pair.baseline, event.baseline),
                  new_.tally(pair.changed, event.changed)};
    const Tally old_total = old_.total(event.baseline);
    const Tally new_total = new_.total(event.changed);
    if (change.before.weight != 0 && change.after.weight != 0) {
      change.percent =
          100 * (percent_of(change.after, new_total) / percent_of(change.before, old_total) - 1);
    }
    change.is_noise = within_noise(change.before, old_total, change.after, new_total);
    return change;
  }

  void add_row(const FunctionPair& pair) {
    std::vector<Change> changes;
    std::vector<Tally> by_share;
    bool in_old = false;
    bool in_new = false;
    for (const EventPair event : events_) {
      const Change& change = changes.emplace_back(change_of(pair, event));
      in_old |= !change.before.empty();
      in_new |= !change.after.empty();
      // What has gone sorts by the share that it had.
      const double share = change.after.empty()
                               ? percent_of(change.before, old_.total(event.baseline))
                               : percent_of(change.after, new_.total(event.changed));
      by_share.push_back({.weight = static_cast<std::uint64_t>(share * 1e12)});
    }
    const std::optional<double> percent = changes[0].percent;
    if (!in_old && !in_new) return;
    if (percent && std::abs(*percent) < new_.report.options.threshold.value_or(0)) return;
    rows_.push_back(in_new ? new_.row(*pair.changed) : old_.row(*pair.baseline));
    rows_.back().id = static_cast<RowId>(changes_.size());
    changes_.push_back(std::move(changes));
    sort_cells_.push_back(std::move(by_share));
  }

  void write_header(const SymbolLayout& layout, ReportOutput& out) const {
    const Report& report = new_.report;
    out.line(cpu_line(report.profile));
    std::string titles;
    for (const EventPair event : events_) {
      out.line(counted_line(report.profile.events[event.changed], report.scales[event.changed]));
      titles += layout.count_title(new_.column_of(event.changed));
      add_field(titles, "diff %", kDifferenceWidth);
    }
    for (const std::string& line : remark_lines(report.profile, report.scales)) out.line(line);
    for (const std::string& line : remark_lines(old_.report.profile, old_.report.scales)) {
      out.line("In the baseline, " + to_lower(line.substr(0, 1)) + line.substr(1));
    }
    for (const EventPair event : events_) {
      out.line(fmt::format("Totals: {} before, {} after", total_text(old_.report, event.baseline),
                           total_text(report, event.changed)));
    }
    out.line("Note: diff % is the change in share; ~ marks one that is within sampling noise");
    out.line(layout.title(titles));
  }

  static std::string total_text(const Report& report, EventId id) {
    const Event& event = report.profile.events[id];
    const std::uint64_t weight = report.scales[id].total.weight;
    const std::string amount = event.weighs_time()
                                   ? format_duration(static_cast<Nanoseconds>(weight)) + " of"
                                   : std::to_string(weight);
    return amount + " " + printable(event.name);
  }

  std::string fields(const SymbolLayout& layout, EventPair event, const Change& change,
                     Tally& running) const {
    const Scale& scale = new_.report.scales[event.changed];
    const bool gone = change.after.empty() && !change.before.empty();
    running += change.after;
    std::string line = layout.count(
        new_.column_of(event.changed),
        gone ? old_.report.scales[event.baseline].value(change.before) : scale.value(change.after),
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

  ComparedSide old_;
  ComparedSide new_;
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
