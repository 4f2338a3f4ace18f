// opreport --coverage: the share of each file's and each function's lines that ran.
#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "report/analysis/coverage.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

struct CoverageRow {
  std::string_view file;
  std::optional<FunctionId> function;
  std::uint32_t first_line = 0;
  std::uint64_t lines = 0;
  std::uint64_t covered = 0;
  std::uint64_t executions = 0;

  static CoverageRow of(std::string_view file, std::optional<FunctionId> function,
                        const CoveredLines& its) {
    return {file,
            function,
            its.executions.begin()->first,
            its.executions.size(),
            its.covered(),
            its.total_executions()};
  }
  [[nodiscard]] double percent() const {
    return percent_of({.weight = covered}, {.weight = lines});
  }
};

ReportRecord coverage_record(const Report& report, const CoverageRow& row) {
  ReportRecord record;
  record.add("kind", row.function ? "function" : "file").add("file", std::string(row.file));
  if (row.function) {
    record.add("symbol", report.functions.name(*row.function)).number("line", row.first_line);
  } else {
    record.add("symbol").add("line");
  }
  record.number("lines", row.lines).number("covered", row.covered);
  return record.percent("percent", row.percent()).number("executions", row.executions);
}

void write_coverage(const Report& report, ReportOutput& out) {
  const auto files = sum_coverage(report.functions, report.sources);
  if (files.empty()) {
    throw Error("--coverage needs the event EXECUTIONS, and the selected profile has none of it",
                "record with `operf --coverage COMMAND`, or import gcov's or lcov's results");
  }
  CoverageRow total;
  std::vector<CoverageRow> file_rows;
  for (const auto& [path, file] : files) {
    const CoverageRow row = CoverageRow::of(path, std::nullopt, file);
    total.lines += row.lines;
    total.covered += row.covered;
    total.executions += row.executions;
    if (row.percent() >= report.options.threshold.value_or(0)) file_rows.push_back(row);
  }
  report.options.keep_top(file_rows,
                          [](const CoverageRow& row) { return row.lines - row.covered; });
  std::vector<CoverageRow> rows;
  for (const CoverageRow& row : file_rows) {
    rows.push_back(row);
    const auto first = static_cast<std::ptrdiff_t>(rows.size());
    for (const auto& [function, lines] : files.at(row.file).functions)
      rows.push_back(CoverageRow::of(row.file, function, lines));
    std::ranges::stable_sort(rows.begin() + first, rows.end(), {}, &CoverageRow::first_line);
  }

  if (report.options.writes_records()) {
    RecordWriter writer(report, out, "coverage");
    writer.name_fields(coverage_record(report, {}));
    for (const CoverageRow& row : rows) writer.write(coverage_record(report, row));
    return writer.finish();
  }
  const auto write_line = [&](const CoverageRow& row, std::string_view what) {
    out.line(fmt::format("{:7.2f}% {:>8} {:>8} {:>14}  {}", row.percent(), row.covered, row.lines,
                         row.executions, printable(what)));
  };
  report.write_header(out);
  if (report.options.header)
    out.line(" covered      ran    lines     executions  file and function");
  for (const CoverageRow& row : rows)
    write_line(row,
               row.function ? "  " + report.functions.name(*row.function) : std::string(row.file));
  write_line(total, "total");
}

}  // namespace

const View kCoverageView = {.name = "coverage",
                            .help = "the share of each file's and function's lines that ran",
                            .write = write_coverage,
                            .event = EventKind::kCoverage};

}  // namespace oprof
