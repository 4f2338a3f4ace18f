// Puts the views of report/waits under opreport's header, and into its formats.
#include "report/opreport/records.h"
#include "report/opreport/views.h"
#include "report/waits/views.h"

namespace oprof {
namespace {

std::pair<WaitView, const char*> wait_view_of(ReportView view) {
  switch (view) {
    case ReportView::kWall:
      return {WaitView::kWall, "wall"};
    case ReportView::kProcesses:
      return {WaitView::kProcesses, "processes"};
    case ReportView::kSyscalls:
      return {WaitView::kSyscalls, "syscalls"};
    default:
      return {WaitView::kLocks, "locks"};
  }
}

}  // namespace

Detail waiting_detail(ReportView view, TimeRange range) {
  return detail_for(wait_view_of(view).first, range.length());
}

void write_waiting(const Report& report, ReportOutput& out) {
  const ReportOptions& options = report.options;
  const auto [view, name] = wait_view_of(options.view);
  const WaitReport table = wait_report(view, report.profile,
                                       {.threshold = options.threshold.value_or(-1),
                                        .titles = options.header,
                                        .demangling = options.demangling,
                                        .rows = options.writes_records()});
  if (!options.writes_records()) {
    report.write_header(out);
    return out.write(table.text);
  }
  RecordWriter writer(report, out, name);
  for (const std::vector<WaitValue>& row : table.rows) {
    ReportRecord record;
    for (std::size_t i = 0; i < row.size(); ++i) {
      std::visit([&](const auto& value) { record.add(table.fields[i], value); }, row[i]);
    }
    writer.write(record);
  }
  writer.finish();
}

}  // namespace oprof
