#include "report/analysis/columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "libop/present/header.h"

namespace oprof {

ReportColumns::ReportColumns(const Profile& profile, const std::vector<Scale>& scales)
    : profile_(profile), by_event_(scales.size()) {
  for (const EventId event : counted_events(scales)) {
    by_event_[event] = static_cast<std::uint32_t>(columns_.size());
    columns_.push_back({.event = event, .total = scales[event].total});
  }
}

std::uint32_t ReportColumns::id_of(const Count& count, ColumnAxis axis) const {
  if (axis == ColumnAxis::kCpu) return count.cpu;
  const Task& task = profile_.tasks[count.task];
  return axis == ColumnAxis::kThread ? task.tid : task.pid;
}

std::vector<std::uint32_t> ReportColumns::ids_along(ColumnAxis axis) const {
  std::map<std::uint32_t, std::uint64_t> weights;
  for (const Count& count : profile_.counts) weights[id_of(count, axis)] += count.weight;
  std::vector<std::uint32_t> ids;
  ids.reserve(weights.size());
  for (const auto& [id, weight] : weights) ids.push_back(id);
  std::ranges::stable_sort(ids, std::greater{}, [&](std::uint32_t id) { return weights[id]; });
  return ids;
}

void ReportColumns::split(ColumnAxis axis, const std::vector<std::uint32_t>& ids,
                          std::size_t apart) {
  if (ids.size() < 2) return;
  axis_ = axis;
  apart = std::min(apart, ids.size());
  summed_ = ids.size() - apart;
  for (std::size_t i = 0; i < ids.size(); ++i) offsets_[ids[i]] = std::min(i, apart);
  std::vector<ReportColumn> split;
  for (const ReportColumn& column : columns_) {
    by_event_[column.event] = static_cast<std::uint32_t>(split.size());
    for (std::size_t i = 0; i < apart; ++i) {
      const bool any_cpu = axis == ColumnAxis::kCpu && ids[i] == kAnyCpu;
      split.push_back({column.event, any_cpu ? std::nullopt : std::optional(ids[i])});
    }
    if (summed_ != 0) split.push_back({column.event});
  }
  columns_ = std::move(split);
  for (const Count& count : profile_.counts) columns_[of(count)].total += Tally::of(count);
}

std::size_t ReportColumns::of(const Count& count) const {
  return by_event_[count.event] +
         (axis_ == ColumnAxis::kEvent ? 0 : offsets_.at(id_of(count, axis_)));
}

std::vector<Tally> ReportColumns::totals() const {
  std::vector<Tally> totals(size());
  std::ranges::transform(columns_, totals.begin(), &ReportColumn::total);
  return totals;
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
  if (summed_ != 0 && index + 1 == size()) return {};
  if (!id) return "Samples on no particular CPU";
  if (axis_ == ColumnAxis::kCpu) return fmt::format("Samples on CPU {}", *id);
  return fmt::format("Processes with a thread {}ID of {}",
                     axis_ == ColumnAxis::kThread ? "" : "group ", *id);
}

}  // namespace oprof
