#include "report/opreport/columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "libop/present/header.h"

namespace oprof {
namespace {

constexpr std::size_t kMostTaskColumns = 8;

}  // namespace

ReportColumns::ReportColumns(const Profile& profile, const std::vector<Scale>& scales,
                             const ReportOptions& options)
    : profile_(profile), by_event_(scales.size()) {
  for (const EventId event : counted_events(scales)) {
    by_event_[event] = static_cast<std::uint32_t>(columns_.size());
    columns_.push_back({.event = event, .total = scales[event].total});
  }
  const Separation apart = shown_separation(profile.separation, options);
  const bool xml = options.format == ReportFormat::kXml;
  if (!xml && columns_.size() != 1) return;
  if (!xml && apart.thread) {
    split_by_task(options.merge.tid ? ColumnAxis::kProcess : ColumnAxis::kThread);
  }
  // One thread is still one column, but who merges the threads of a process asks for its CPUs.
  if (apart.cpu && (xml || !apart.thread || (options.merge.tid && columns_.size() == 1))) {
    split_by_cpu();
  }
  if (axis_ == ColumnAxis::kEvent) return;
  for (const Count& count : profile.counts) columns_[of(count)].total += Tally::of(count);
}

std::size_t ReportColumns::of(const Count& count) const {
  if (axis_ == ColumnAxis::kEvent) return by_event_[count.event];
  if (axis_ != ColumnAxis::kCpu) return by_task_[count.task];
  return by_event_[count.event] + (std::ranges::lower_bound(cpus_, count.cpu) - cpus_.begin());
}

const char* ReportColumns::axis_name() const {
  return axis_ == ColumnAxis::kThread ? "tid" : axis_ == ColumnAxis::kProcess ? "tgid" : "cpu";
}

std::string ReportColumns::title(std::size_t index) const {
  const std::optional<std::uint32_t>& id = columns_[index].id;
  return fmt::format("{}:{}", axis_name(), id ? std::to_string(*id) : "other");
}

std::string ReportColumns::header_line(std::size_t index) const {
  const std::optional<std::uint32_t>& id = columns_[index].id;
  if (axis_ == ColumnAxis::kCpu) {
    return id ? fmt::format("Samples on CPU {}", *id) : "Samples on no particular CPU";
  }
  const bool threads = axis_ == ColumnAxis::kThread;
  if (id) return fmt::format("Processes with a thread {}ID of {}", threads ? "" : "group ", *id);
  return fmt::format("The other {} {} (--group-by={} lists them; --merge=all sums all columns)",
                     summed_, threads ? "threads" : "processes", threads ? "thread" : "process");
}

void ReportColumns::split_by_task(ColumnAxis axis) {
  const auto id_of = [&](TaskId task) {
    return axis == ColumnAxis::kThread ? profile_.tasks[task].tid : profile_.tasks[task].pid;
  };
  std::vector<Tally> task_tallies(profile_.tasks.size());
  for (const Count& count : profile_.counts) task_tallies[count.task] += Tally::of(count);
  std::map<std::uint32_t, std::uint64_t> weights;
  for (TaskId task = 0; task < task_tallies.size(); ++task) {
    if (!task_tallies[task].empty()) weights[id_of(task)] += task_tallies[task].weight;
  }
  if (weights.size() < 2) return;

  std::vector<std::uint32_t> ids;
  ids.reserve(weights.size());
  for (const auto& [id, weight] : weights) ids.push_back(id);
  if (ids.size() > kMostTaskColumns) {
    std::ranges::stable_sort(ids, std::greater{}, [&](std::uint32_t id) { return weights[id]; });
    ids.resize(kMostTaskColumns - 1);
    summed_ = weights.size() - ids.size();
  }
  const EventId event = columns_[0].event;
  axis_ = axis;
  columns_.clear();
  for (const std::uint32_t id : ids) columns_.push_back({event, id});
  if (summed_ != 0) columns_.push_back({event});
  for (TaskId task = 0; task < task_tallies.size(); ++task) {
    by_task_.push_back(std::ranges::find(ids, id_of(task)) - ids.begin());
  }
}

void ReportColumns::split_by_cpu() {
  for (const Count& count : profile_.counts) {
    const auto at = std::ranges::lower_bound(cpus_, count.cpu);
    if (at == cpus_.end() || *at != count.cpu) cpus_.insert(at, count.cpu);
  }
  if (cpus_.size() < 2) return;
  axis_ = ColumnAxis::kCpu;
  std::vector<ReportColumn> split;
  for (const ReportColumn& column : columns_) {
    by_event_[column.event] = static_cast<std::uint32_t>(split.size());
    for (const std::uint32_t cpu : cpus_) {
      split.push_back({column.event, cpu == kAnyCpu ? std::nullopt : std::optional(cpu)});
    }
  }
  columns_ = std::move(split);
}

Separation shown_separation(Separation recorded, const ReportOptions& options) {
  const bool has_columns = options.view <= ReportView::kCallGraph && !options.is_export() &&
                           options.group_by == GroupBy::kNothing;
  return {.library = (recorded.library || recorded.kernel) && !options.merge.library,
          .kernel = recorded.kernel && !options.merge.library,
          .thread = recorded.thread && has_columns && !options.merge.tgid,
          .cpu = recorded.cpu && has_columns && !options.merge.cpu};
}

}  // namespace oprof
