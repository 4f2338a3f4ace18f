#include <unistd.h>

#include <chrono>
#include <thread>

#include "libop/base/console.h"
#include "libop/base/files.h"
#include "libop/present/header.h"
#include "report/optop/run.h"
#include "report/optop/status.h"

namespace oprof::top {
namespace {

void append_line(std::string& out, const Line& line) {
  for (const Span& span : line) out += span.text;
  while (out.ends_with(' ')) out.pop_back();
  out += '\n';
}

void append_table(std::string& out, Table table, std::uint64_t most_rows) {
  std::erase_if(table.rows, [](const Row& row) { return row.percent == 0; });
  if (most_rows != 0 && table.rows.size() > most_rows) table.rows.resize(most_rows);
  const TableLayout layout(table, 0);
  out += '\n';
  append_line(out, layout.line(table.titles));
  for (const Row& row : table.rows) append_line(out, layout.line(row));
}

std::string batch_text(const Snapshot& snapshot, const ViewOptions& options) {
  std::string out;
  const auto append_status = [&](std::optional<EventId> event) {
    out += "optop  ";
    append_line(out, status_line(snapshot, event, options.window));
  };
  for (const EventId event : counted_events(snapshot.scales)) {
    const Scope scope(snapshot, event, options.grouping, kEverything);
    append_status(event);
    append_table(out, scope.groups(), options.rows);
    append_table(out, scope.functions(), options.rows);
    out += '\n';
  }
  if (out.empty()) {
    append_status(std::nullopt);
    out += snapshot.trouble + "\n\n";
  }
  return out;
}

}  // namespace

void run_batch(Feed& feed, const ViewOptions& options) {
  const std::chrono::nanoseconds interval(options.interval);
  auto due = std::chrono::steady_clock::now();
  for (std::uint64_t done = 0; options.iterations == 0 || done < options.iterations; ++done) {
    if (feed.live()) std::this_thread::sleep_until(due += interval);
    due = std::max(due, std::chrono::steady_clock::now() - interval / 2);
    const std::unique_ptr<Snapshot> snapshot =
        feed.load(options.window, grouping_detail(options.grouping));
    write_all(STDOUT_FILENO, batch_text(*snapshot, options), "the output");
    if (snapshot->daemon == DaemonState::kStopped) return note("The daemon has stopped.");
    if (!feed.live()) return;
  }
}

}  // namespace oprof::top
