#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "libop/present/numbers.h"

namespace oprof {

enum class ColumnAxis { kEvent, kThread, kProcess, kCpu };

struct ReportColumn {
  EventId event = 0;
  // The thread, process or CPU. Nothing for an event's column, and for the one that sums the rest.
  std::optional<std::uint32_t> id;
  Tally total;
};

// What a report shows side by side: its events, since they cannot be summed, each perhaps split by
// thread, process or CPU.
class ReportColumns {
 public:
  ReportColumns(const Profile& profile, const std::vector<Scale>& scales);

  // The threads, processes or CPUs that have counts, heaviest first.
  [[nodiscard]] std::vector<std::uint32_t> ids_along(ColumnAxis axis) const;
  // Gives the first `apart` of those a column each, and sums the rest in one. A single id splits
  // nothing. There may be one split.
  void split(ColumnAxis axis, const std::vector<std::uint32_t>& ids, std::size_t apart);

  [[nodiscard]] ColumnAxis axis() const { return axis_; }
  [[nodiscard]] std::size_t size() const { return columns_.size(); }
  [[nodiscard]] const ReportColumn& operator[](std::size_t index) const { return columns_[index]; }
  [[nodiscard]] std::size_t of(const Count& count) const;
  [[nodiscard]] std::vector<Tally> totals() const;
  [[nodiscard]] std::size_t summed() const { return summed_; }  // The ids that share a column.

  // These are for columns that are not events.
  [[nodiscard]] const char* axis_name() const;  // "tid", "tgid" or "cpu".
  [[nodiscard]] std::string title(std::size_t index) const;
  // Empty for the column that sums the rest.
  [[nodiscard]] std::string header_line(std::size_t index) const;

 private:
  [[nodiscard]] std::uint32_t id_of(const Count& count, ColumnAxis axis) const;

  const Profile& profile_;
  ColumnAxis axis_ = ColumnAxis::kEvent;
  std::vector<ReportColumn> columns_;
  // An event's first column, to which the id's offset is added.
  std::vector<std::uint32_t> by_event_;
  std::unordered_map<std::uint32_t, std::uint32_t> offsets_;
  std::size_t summed_ = 0;
};

}  // namespace oprof
