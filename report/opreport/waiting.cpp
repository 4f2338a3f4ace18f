// Puts the views of report/waits under opreport's header, and into its formats.
#include <fmt/format.h>

#include <algorithm>

#include "libop/base/console.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"
#include "report/waits/views.h"

namespace oprof {
namespace {

struct WaitingView {
  ReportView option;
  const char* name;
  WaitView view;
  std::optional<EventKind> event;  // The one that it needs.
};

constexpr WaitingView kWaitingViews[] = {
    {ReportView::kWall, "wall", WaitView::kWall, EventKind::kOffCpu},
    {ReportView::kProcesses, "processes", WaitView::kProcesses, std::nullopt},
    {ReportView::kSyscalls, "syscalls", WaitView::kSyscalls, EventKind::kSyscallTime},
    {ReportView::kLocks, "locks", WaitView::kLocks, EventKind::kLockWait}};

const WaitingView& waiting_view(ReportView option) {
  return *std::ranges::find(kWaitingViews, option, &WaitingView::option);
}

}  // namespace

Detail waiting_detail(ReportView view, TimeRange range) {
  return detail_for(waiting_view(view).view, range.length());
}

void suggest_waiting_views(const Profile& profile) {
  for (const Event& event : profile.events) {
    for (const WaitingView& own : kWaitingViews) {
      if (own.event == event.kind)
        note(fmt::format("note: opreport --{} shows more of {}", own.name, event.name));
    }
  }
}

void write_waiting(const Report& report, ReportOutput& out) {
  const ReportOptions& options = report.options;
  const WaitingView& chosen = waiting_view(options.view);
  const WaitReport table = wait_report(chosen.view, report.profile,
                                       {.threshold = options.threshold.value_or(-1),
                                        .titles = options.header,
                                        .demangling = options.demangling,
                                        .rows = options.writes_records()});
  if (!options.writes_records()) {
    report.write_header(out);
    return out.write(table.text);
  }
  RecordWriter writer(report, out, chosen.name);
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
