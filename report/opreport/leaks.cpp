// The callers that hold memory, by how steadily that grows.
#include "report/analysis/leaks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "libop/base/text.h"
#include "report/analysis/levels.h"
#include "report/analysis/load.h"
#include "report/analysis/local_steps.h"
#include "report/analysis/transform.h"
#include "report/opreport/records.h"

namespace oprof {
namespace {

constexpr std::int64_t kMostLeakSteps = 240;
constexpr std::size_t kHoldersInText = 20;
constexpr std::string_view kLeakLayout = "{:<8} {:>12} {:>10} {:>10} {:>9}  {:<22} {}";

std::string holder_name(const Report& report, const HeapHolder& holder) {
  const std::string& program = report.shown_image(holder.program);
  return holder.pids.size() == 1 ? fmt::format("{} {}", program, holder.pids[0])
                                 : fmt::format("{} ({} processes)", program, holder.pids.size());
}

void write_leak_text(const Report& report, std::span<const HeapHolder> holders, ReportOutput& out) {
  const ReportOptions& options = report.options;
  report.write_header(out);
  if (options.header) {
    const bool leaks = std::ranges::count(holders, HeapTrend::kLeak, &HeapHolder::trend) != 0;
    out.line(leaks ? "Callers by steady growth, in the second half of each process's time"
                   : "No caller's memory was seen to grow steadily");
    if (holders.empty()) return;
    out.line(fmt::format(kLeakLayout, "verdict", "growth", "at first", "live", "blocks", "program",
                         "allocated in"));
  }
  const std::size_t shown = std::min(holders.size(), options.top.value_or(kHoldersInText));
  for (const HeapHolder& holder : holders.first(shown)) {
    const auto rate = static_cast<std::uint64_t>(std::ceil(holder.bytes_a_second));
    const bool marked = holder.unsure && holder.trend != HeapTrend::kUnsure;
    out.line(fmt::format(kLeakLayout, trend_name(holder.trend),
                         rate == 0 ? "-" : format_size(rate) + "/s", format_size(holder.first),
                         format_size(holder.live), holder.blocks, holder_name(report, holder),
                         holder.callers + (marked ? " (unsure)" : "")));
  }
  if (shown < holders.size() && options.header) {
    out.line(fmt::format("{} more: see them with --top", holders.size() - shown));
  }
}

void write_leak_records(const Report& report, const Places& places,
                        std::span<const HeapHolder> holders, ReportOutput& out) {
  const auto record_of = [&](const HeapHolder& holder, const Count& example) {
    const FunctionId function = report.functions.at(example.leaf);
    ReportRecord record;
    record.add("verdict", std::string(trend_name(holder.trend)))
        .add("application", report.profile.images[holder.program].path)
        .add("image", report.functions.image(function).path)
        .add("symbol", report.functions.name(function))
        .add("callers", holder.callers)
        .add("stack", places.whole(example.leaf, example.callers))
        .number("processes", holder.pids.size());
    holder.pids.size() == 1 ? record.number("pid", holder.pids[0]) : record.add("pid");
    return record.number("bytes_per_second", std::llround(holder.bytes_a_second))
        .number("first_weight", holder.first)
        .number("weight", holder.live)
        .number("samples", holder.blocks)
        .add("unit", std::string(unit_name(Unit::kBytes)))
        .add("unsure", holder.unsure);
  };
  RecordWriter writer(report, out, "leaks");
  writer.name_fields(record_of({}, {}));
  for (const HeapHolder& holder :
       holders.first(std::min(holders.size(), report.options.most_rows()))) {
    writer.write(record_of(holder, *holder.example));
  }
  writer.finish();
}

void write_leaks(const Report& report, ReportOutput& out) {
  const EventId live = live_heap_event(report.profile, "--leaks");
  Places places(report.functions, report.sources);
  std::vector<HeapHolder> holders =
      find_leaks(report.profile, live, places, shown_step(report.profile, report.detail.time_step));
  std::erase_if(holders, [&](const HeapHolder& holder) {
    return !report.passes_threshold({0, holder.live}, report.scales[live].total);
  });
  if (report.options.writes_records()) return write_leak_records(report, places, holders, out);
  write_leak_text(report, holders, out);
}

void add_leaks_detail(Detail& detail, const ReportOptions&, TimeRange stored) {
  detail.stacks = detail.threads = true;
  detail.apart_by_recorder = true;  // A new one knows no blocks, which would look like a fall.
  detail.time_step = round_step(stored, kMostLeakSteps);
  detail.step_around = local_step;
}

void keep_live_heap(Profile& profile) {
  const EventId live = live_heap_event(profile, "--leaks");
  erase_counts(profile, [&](const Count& count) { return count.event != live; });
  profile.events = {Event(profile.events[live])};
  for_each_count(profile, [](Count& count) { count.event = 0; });
}

}  // namespace

const View kLeaksView = {.name = "leaks",
                         .help = "callers by the steady growth of the heap that they hold",
                         .write = write_leaks,
                         .add_detail = add_leaks_detail,
                         .prepare = keep_live_heap,
                         .event = EventKind::kHeapLive};

}  // namespace oprof
