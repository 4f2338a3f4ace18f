// Each function between its callers and its callees.
#include <algorithm>

#include "report/opreport/comparison.h"
#include "report/opreport/symbol_layout.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

class CallGraphView {
 public:
  explicit CallGraphView(const Report& report)
      : report_(report),
        calls_(report),
        totals_(report.columns.totals()),
        entries_(shown_rows(report, calls_)),
        texts_(calls_.rows().size()) {
    if (!report.options.included_symbols.empty() || !report.options.excluded_symbols.empty()) {
      entry_totals_.resize(totals_.size());
      for (const SymbolRow& row : entries_) add_cells(entry_totals_, row.cells);
    } else {
      entry_totals_ = totals_;
    }
  }

  void write_text(ReportOutput& out) {
    const SymbolLayout layout(report_, all_shown_rows());
    const std::string rule(79, '-');
    report_.write_header(out);
    if (report_.options.header) out.line(layout.title());
    out.line(rule);
    std::vector<Tally> running;
    for (const SymbolRow& entry : entries_) {
      write_group(layout, callers(entry), entry.id, out);
      const RowText& text = text_of_row(layout, entry.id);
      layout.add_counts(line_.assign(text.address), entry.cells, entry_totals_, running);
      out.line(line_.append(text.names));
      write_group(layout, callees(entry), entry.id, out);
      out.line(rule);
    }
  }

  void write_records(ReportOutput& out) const {
    RecordWriter writer(report_, out, "callgraph");
    writer.name_fields(SymbolRow{&report_}
                           .record(false)
                           .add("callee_image")
                           .add("callee")
                           .cell(report_, 0, {})
                           .share("total", {}, {}));
    const std::vector<Tally> nothing(totals_.size());
    for (const SymbolRow& row : entries_) {
      writer.write_cells(report_, row.record(false).add("callee_image").add("callee"), row.cells,
                         row.totals);
      for (const CallTable::Arc& arc : calls_.callees(row.id)) {
        const RowKey& callee = calls_.rows().key(arc.row);
        writer.write_cells(report_,
                           row.record(false)
                               .add("callee_image", report_.profile.images[callee.image].path)
                               .add("callee", report_.functions.name(callee.function)),
                           nothing, arc.cells);
      }
    }
    writer.finish();
  }

 private:
  static constexpr RowId kSelfRow = 0;

  struct Group {
    std::vector<CallTable::Arc> arcs;
    std::vector<Tally> whole;
  };
  // A function is on many lines, so what stands before and after its counts is made once.
  struct RowText {
    std::string address;
    std::string names;
  };

  [[nodiscard]] Group callers(const SymbolRow& entry) const {
    std::vector<CallTable::Arc> arcs = calls_.callers(entry.id);
    std::ranges::reverse(arcs);
    return prune(std::move(arcs));
  }

  [[nodiscard]] Group callees(const SymbolRow& entry) const {
    std::vector<CallTable::Arc> arcs = calls_.callees(entry.id);
    const auto after_self = std::ranges::find_if(arcs, [&](const CallTable::Arc& arc) {
      return std::is_lteq(compare_weights(arc.cells, entry.cells));
    });
    arcs.insert(after_self, {kSelfRow, {entry.cells.begin(), entry.cells.end()}});
    return prune(std::move(arcs));
  }

  [[nodiscard]] Group prune(std::vector<CallTable::Arc> arcs) const {
    Group group{std::move(arcs), std::vector<Tally>(totals_.size())};
    for (const CallTable::Arc& arc : group.arcs) add_cells(group.whole, arc.cells);
    std::erase_if(group.arcs, [&](const CallTable::Arc& arc) {
      return arc.row != kSelfRow && !report_.passes_threshold(arc.cells[0], group.whole[0]);
    });
    if (report_.options.global_percent) group.whole = totals_;
    return group;
  }

  [[nodiscard]] std::vector<SymbolRow> all_shown_rows() const {
    std::vector<SymbolRow> rows = entries_;
    if (rows.size() + 1 == calls_.rows().size()) return rows;
    for (const SymbolRow& entry : entries_) {
      for (const Group& group : {callers(entry), callees(entry)}) {
        for (const CallTable::Arc& arc : group.arcs) {
          if (arc.row != kSelfRow) rows.push_back(SymbolRow::of(report_, calls_.rows(), arc.row));
        }
      }
    }
    return rows;
  }

  void write_group(const SymbolLayout& layout, const Group& group, RowId entry, ReportOutput& out) {
    running_.clear();
    for (const CallTable::Arc& arc : group.arcs) {
      const bool self = arc.row == kSelfRow;
      const RowText& text = text_of_row(layout, self ? entry : arc.row);
      layout.add_counts(line_.assign("  ").append(text.address), arc.cells, group.whole, running_);
      out.line(line_.append(text.names).append(self ? " [self]" : ""));
    }
  }

  const RowText& text_of_row(const SymbolLayout& layout, RowId id) {
    RowText& text = texts_[id];
    if (text.names.empty()) {
      const SymbolRow row = SymbolRow::of(report_, calls_.rows(), id);
      text = {layout.address(row.address), layout.source_line(row.line) + layout.names(row)};
    }
    return text;
  }

  const Report& report_;
  CallTable calls_;
  std::vector<Tally> totals_;
  std::vector<Tally> entry_totals_;
  std::vector<SymbolRow> entries_;
  std::vector<RowText> texts_;
  std::string line_;
  std::vector<Tally> running_;  // In a group.
};

void write_call_graph(const Report& report, ReportOutput& out) {
  CallGraphView view(report);
  report.options.writes_records() ? view.write_records(out) : view.write_text(out);
}

}  // namespace

const View kCallGraphView = {.name = "callgraph",
                             .letter = 'c',
                             .help = "each function with its callers and callees",
                             .write = write_call_graph,
                             .compare = write_call_changes,
                             .lists_functions = true,
                             .has_columns = true,
                             .has_exports = true,
                             .shows_stacks = true,
                             .takes_groups = true};

}  // namespace oprof
