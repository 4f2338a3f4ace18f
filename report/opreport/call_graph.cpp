// Each function between its callers and its callees.
#include <algorithm>

#include "report/opreport/symbol_layout.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

class CallGraphView {
 public:
  explicit CallGraphView(const Report& report)
      : report_(report),
        calls_(report),
        totals_(column_totals(report)),
        entries_(shown_rows(report, calls_.rows())) {
    if (!report.options.included_symbols.empty() || !report.options.excluded_symbols.empty()) {
      entry_totals_.resize(totals_.size());
      for (const SymbolRow& row : entries_) add_cells(entry_totals_, row.cells);
    } else {
      entry_totals_ = totals_;
    }
  }

  void write_text(ReportOutput& out) const {
    const std::string rule(79, '-');
    std::vector<Entry> entries;
    std::vector<SymbolRow> shown = entries_;
    for (const SymbolRow& row : entries_) {
      std::vector<CallTable::Arc> callees = calls_.callees(row.id);
      const auto after_self = std::ranges::find_if(callees, [&](const CallTable::Arc& arc) {
        return compare_weights(arc.cells, row.cells) <= 0;
      });
      callees.insert(after_self, {0, {row.cells.begin(), row.cells.end()}});
      std::vector<CallTable::Arc> callers = calls_.callers(row.id);
      std::ranges::reverse(callers);
      entries.push_back({group(std::move(callers), row), group(std::move(callees), row)});
      for (const Group* side : {&entries.back().callers, &entries.back().callees}) {
        shown.insert(shown.end(), side->rows.begin(), side->rows.end());
      }
    }

    const SymbolLayout layout(report_, shown);
    report_.write_header(out);
    if (report_.options.header) out.line(layout.title());
    out.line(rule);
    std::vector<Tally> running;
    for (std::size_t i = 0; i < entries.size(); ++i) {
      write_group(layout, entries[i].callers, out);
      out.line(layout.row(entries_[i], entry_totals_, running));
      write_group(layout, entries[i].callees, out);
      out.line(rule);
    }
  }

  void write_records(ReportOutput& out) const {
    RecordWriter writer(report_, out, "callgraph");
    const std::vector<Tally> nothing(totals_.size());
    for (const SymbolRow& row : entries_) {
      write_record(writer, row.record(false).add("callee_image").add("callee"), row.cells,
                   calls_.totals(row.id));
      for (const CallTable::Arc& arc : calls_.callees(row.id)) {
        const RowKey& callee = calls_.rows().key(arc.row);
        write_record(writer,
                     row.record(false)
                         .add("callee_image", report_.profile.images[callee.image].path)
                         .add("callee", report_.functions.name(callee.function)),
                     nothing, arc.cells);
      }
    }
    writer.finish();
  }

 private:
  struct Group {
    std::vector<CallTable::Arc> arcs;  // They own the rows' cells.
    std::vector<SymbolRow> rows;       // The [self] row has id 0.
    std::vector<Tally> whole;
  };
  struct Entry {
    Group callers;
    Group callees;
  };

  [[nodiscard]] Group group(std::vector<CallTable::Arc> arcs, const SymbolRow& self) const {
    Group group{std::move(arcs), {}, std::vector<Tally>(totals_.size())};
    for (const CallTable::Arc& arc : group.arcs) add_cells(group.whole, arc.cells);
    for (const CallTable::Arc& arc : group.arcs) {
      if (arc.row != 0 && !report_.passes_threshold(arc.cells[0], group.whole[0])) continue;
      SymbolRow row = arc.row == 0 ? self : SymbolRow::of(report_, calls_.rows(), arc.row);
      row.id = arc.row;
      row.cells = arc.cells;
      group.rows.push_back(row);
    }
    if (report_.options.global_percent) group.whole = totals_;
    return group;
  }

  static void write_group(const SymbolLayout& layout, const Group& group, ReportOutput& out) {
    std::vector<Tally> running;
    for (const SymbolRow& row : group.rows) {
      out.line("  " + layout.row(row, group.whole, running) + (row.id == 0 ? " [self]" : ""));
    }
  }

  void write_record(RecordWriter& writer, const ReportRecord& names, Cells self,
                    Cells total) const {
    for (std::size_t column = 0; column < self.size(); ++column) {
      if (total[column].empty()) continue;
      writer.write(ReportRecord(names)
                       .cell(report_, column, self[column])
                       .share("total", total[column], totals_[column]));
    }
  }

  const Report& report_;
  CallTable calls_;
  std::vector<Tally> totals_;
  std::vector<Tally> entry_totals_;
  std::vector<SymbolRow> entries_;
};

}  // namespace

void write_call_graph(const Report& report, ReportOutput& out) {
  const CallGraphView view(report);
  report.options.writes_records() ? view.write_records(out) : view.write_text(out);
}

}  // namespace oprof
