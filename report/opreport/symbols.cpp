// The flat lists: of functions, of their instructions, and of source lines.
#include <map>
#include <optional>

#include "report/opreport/comparison.h"
#include "report/opreport/symbol_layout.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

void write_flat_records(const Report& report, const std::vector<SymbolRow>& rows,
                        std::string_view view, ReportOutput& out) {
  RecordWriter writer(report, out, view);
  const bool labels = has_labels(rows);
  writer.name_fields(SymbolRow{&report}.record(labels).cell(report, 0, {}));
  for (const SymbolRow& row : rows) writer.write_cells(report, row.record(labels), row.cells);
  writer.finish();
}

void write_flat(const Report& report, const std::vector<SymbolRow>& rows, std::string_view view,
                ReportOutput& out) {
  if (report.options.writes_records()) return write_flat_records(report, rows, view, out);
  const SymbolLayout layout(report, rows);
  const std::vector<Tally> totals = report.columns.totals();
  report.write_header(out);
  if (report.options.header) out.line(layout.title());
  std::vector<Tally> running;
  for (const SymbolRow& row : rows) out.line(layout.row(row, totals, running));
}

void write_details(const Report& report, const std::vector<SymbolRow>& functions,
                   ReportOutput& out) {
  const InstructionTable table(report);
  std::vector<SymbolRow> instructions;
  std::vector<std::size_t> ends;
  for (const SymbolRow& function : functions) {
    for (const SymbolRow& row : table.within(function)) instructions.push_back(row);
    ends.push_back(instructions.size());
  }
  if (report.options.writes_records())
    return write_flat_records(report, instructions, "details", out);

  const SymbolLayout layout(report, instructions);
  const std::vector<Tally> totals = report.columns.totals();
  report.write_header(out);
  if (report.options.header) out.line(layout.title());
  std::vector<Tally> running;
  for (std::size_t i = 0, next = 0; i < functions.size(); ++i) {
    const bool global = report.options.global_percent;
    std::vector<Tally> running_within = global ? running : std::vector<Tally>();
    out.line(layout.row(functions[i], totals, running));
    for (; next < ends[i]; ++next) {
      const SymbolRow& row = instructions[next];
      std::string line = "  " + layout.address(row.address);
      layout.add_counts(line, row.cells, global ? Cells(totals) : functions[i].cells,
                        running_within);
      out.line(line + layout.source_line(row.line));
    }
  }
}

// Each function with its callees, and then alone.
void write_totals(const Report& report, ReportOutput& out) {
  const CallTable calls(report);
  const std::vector<SymbolRow> rows = shown_rows(report, calls);
  const std::vector<Tally> whole = report.columns.totals();
  if (report.options.writes_records()) {
    RecordWriter writer(report, out, "symbols");
    writer.name_fields(SymbolRow{&report}.record(false).cell(report, 0, {}).share("total", {}, {}));
    for (const SymbolRow& row : rows)
      writer.write_cells(report, row.record(false), row.cells, row.totals);
    return writer.finish();
  }
  const SymbolLayout layout(report, rows);
  const auto total_fields = [&](const auto& text_of) {
    std::string line;
    for (std::size_t column = 0; column < whole.size(); ++column) {
      const auto [count, percent] = text_of(column);
      add_field(line, count, report.count_width(column));
      add_field(line, percent, 9);
    }
    return line;
  };
  report.write_header(out);
  if (report.options.header) {
    out.line(layout.title(total_fields([](std::size_t) { return std::pair("total", "%"); }) +
                          layout.count_titles()));
  }
  std::vector<Tally> running;
  for (const SymbolRow& row : rows) {
    std::string line = layout.address(row.address);
    line += total_fields([&](std::size_t column) {
      return std::pair(std::to_string(report.scale(column).value(row.totals[column])),
                       format_percent(percent_of(row.totals[column], whole[column])));
    });
    layout.add_counts(line, row.cells, whole, running);
    out.line(line.append(layout.source_line(row.line)).append(layout.names(row)));
  }
}

void write_symbols(const Report& report, ReportOutput& out) {
  if (report.options.sorts_by_total()) return write_totals(report, out);
  const TallyTable table = report.by_function();
  const std::vector<SymbolRow> rows = shown_rows(report, table);
  if (report.options.view == &kDetailsView) return write_details(report, rows, out);
  write_flat(report, rows, "symbols", out);
}

void write_lines(const Report& report, ReportOutput& out) {
  std::map<SourceLine, std::uint32_t> line_ids;
  std::vector<SourceLine> lines;
  std::vector<std::optional<std::uint32_t>> by_location(report.profile.locations.size());
  const TallyTable table = report.tabulate([&](const Count& count) {
    std::optional<std::uint32_t>& id = by_location[count.leaf];
    if (!id) {
      const SourceLine line = report.sources.line_at(count.leaf);
      id = line_ids.try_emplace(line, lines.size()).first->second;
      if (*id == lines.size()) lines.push_back(line);
    }
    RowKey key = report.function_key(count);
    key.place = *id;
    return key;
  });
  std::vector<SymbolRow> rows = shown_rows(report, table);
  for (SymbolRow& row : rows) row.line = lines[row.key.place];
  sort_rows(report.options, rows);
  write_flat(report, rows, "lines", out);
}

}  // namespace

const View kSymbolsView = {.name = "symbols",
                           .letter = 'l',
                           .help = "a row per function",
                           .write = write_symbols,
                           .compare = write_function_changes,
                           .lists_functions = true,
                           .has_columns = true,
                           .has_exports = true,
                           .takes_groups = true};

const View kDetailsView = {.name = "details",
                           .letter = 'd',
                           .help = "a row per instruction too",
                           .write = write_symbols,
                           .lists_functions = true,
                           .has_columns = true,
                           .takes_groups = true};

const View kLinesView = {.name = "lines",
                         .help = "a row per source line",
                         .write = write_lines,
                         .lists_functions = true,
                         .has_columns = true,
                         .takes_groups = true};

}  // namespace oprof
