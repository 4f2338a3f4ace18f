// opreport --syscalls and --locks: a table of totals, and then where each came from.
#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "libop/present/phrases.h"
#include "report/analysis/waits.h"
#include "report/opreport/records.h"
#include "report/opreport/views.h"

namespace oprof {
namespace {

constexpr std::size_t kRowsWithOrigins = 10;
constexpr std::size_t kOriginsPerRow = 4;
constexpr double kLeastOriginPercent = 1;

auto top_rows(const Report& report, const WaitSums& sums) {
  auto rows = by_time(sums.rows);
  rows.resize(std::min(rows.size(), report.options.most_rows()));
  return rows;
}

void write_origins(const WaitSum& row, std::optional<double> threshold, ReportOutput& out) {
  std::size_t shown = 0;
  for (const auto* entry : by_time(row.origins)) {
    const double percent = percent_of_time(entry->second.time, row.time);
    const bool enough = shown == kOriginsPerRow || (shown != 0 && percent < kLeastOriginPercent);
    if (threshold ? percent < *threshold : enough) break;
    ++shown;
    out.line(fmt::format("{:6.2f} {:>11} {:>9}  {}", percent, in_seconds(entry->second.time, 6),
                         entry->second.samples, entry->first));
  }
}

// rest(name, caller, row) gives what follows the figures that both views have.
template <typename Rest>
void write_wait_sums(const Report& report, const WaitSums& sums, const std::string& titles,
                     Rest rest, ReportOutput& out) {
  const std::optional<double> threshold = report.options.threshold;
  auto rows = top_rows(report, sums);
  std::erase_if(rows, [&](const auto* row) {
    return percent_of_time(row->second.time, sums.total.time) < threshold.value_or(0);
  });
  const auto write_row = [&](const std::string& name, const std::string& caller,
                             const WaitSum& row) {
    const double mean =
        row.samples == 0 ? 0 : static_cast<double>(row.time) / kMicrosecond / row.samples;
    out.line(fmt::format("{:6.2f} {:>11} {:11.1f} {:>11} {:>9} {}",
                         percent_of_time(row.time, sums.total.time), in_seconds(row.time, 6), mean,
                         in_seconds(row.longest, 6), row.samples,
                         rest(printable(name), printable(caller), row)));
  };
  report.write_header(out);
  if (report.options.header) out.line(titles);
  for (const auto* row : rows) write_row(row->first.first, row->first.second, row->second);
  write_row("total", "", sums.total);
  if (!threshold) rows.resize(std::min(rows.size(), kRowsWithOrigins));
  for (const auto* row : rows) {
    if (row->second.origins.empty()) continue;
    const auto& [name, caller] = row->first;
    out.line("");
    out.line(printable(fmt::format("{}{}{}, from:", name, caller.empty() ? "" : " in ", caller)));
    write_origins(row->second, threshold, out);
  }
}

ReportRecord& add_times(ReportRecord& record, const WaitSum& row, const WaitSum& total) {
  return record.add("weight", row.time)
      .add("unit", "nanoseconds")
      .add("longest", row.longest)
      .add("percent", percent_of_time(row.time, total.time));
}

void write_syscalls(const Report& report, ReportOutput& out) {
  require_counts_of(report.profile, EventKind::kSyscallTime, "--syscalls", "SYSCALL_TIME",
                    "operf -g -e SYSCALL_TIME");
  Places places(report.functions, report.sources);
  const WaitSums sums = sum_syscalls(report.profile, places);
  if (!report.options.writes_records()) {
    const auto rest = [](const std::string& name, const std::string&, const WaitSum& row) {
      return fmt::format("{:>9}  {}", row.errors == 0 ? "" : std::to_string(row.errors), name);
    };
    return write_wait_sums(
        report, sums, "% time     seconds  usecs/call     longest     calls    errors  syscall",
        rest, out);
  }
  RecordWriter writer(report, out, "syscalls");
  for (const auto* row : top_rows(report, sums)) {
    ReportRecord record;
    record.add("syscall", row->first.first)
        .number("samples", row->second.samples)
        .number("errors", row->second.errors);
    writer.write(add_times(record, row->second, sums.total));
  }
  writer.finish();
}

void write_locks(const Report& report, ReportOutput& out) {
  require_counts_of(report.profile, EventKind::kLockWait, "--locks", "LOCK_WAIT",
                    "operf -g -e LOCK_WAIT");
  const WaitSums sums = sum_locks(report.profile, Places(report.functions, report.sources));
  if (!report.options.writes_records()) {
    std::size_t width = 4;
    for (const auto& [key, row] : sums.rows) width = std::max(width, key.first.size());
    const auto rest = [&](const std::string& name, const std::string& caller, const WaitSum&) {
      return fmt::format(" {:{}}  {}", name, width, caller);
    };
    return write_wait_sums(
        report, sums,
        "% time     seconds  usecs/wait     longest     waits " + rest("lock", "caller", {}), rest,
        out);
  }
  RecordWriter writer(report, out, "locks");
  for (const auto* row : top_rows(report, sums)) {
    ReportRecord record;
    record.add("lock", row->first.first)
        .add("caller", row->first.second)
        .number("samples", row->second.samples);
    writer.write(add_times(record, row->second, sums.total));
  }
  writer.finish();
}

}  // namespace

const View kSyscallsView = {.name = "syscalls",
                            .help = "calls, errors and time per system call",
                            .write = write_syscalls,
                            .add_detail = add_stacks,
                            .event = EventKind::kSyscallTime,
                            .shows_parked = true};

const View kLocksView = {.name = "locks",
                         .help = "waits per kernel lock and caller",
                         .write = write_locks,
                         .add_detail = add_stacks,
                         .event = EventKind::kLockWait,
                         .shows_parked = true};

}  // namespace oprof
