#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "libop/present/numbers.h"
#include "report/opreport/options.h"

namespace oprof {

enum class ColumnAxis { kEvent, kThread, kProcess, kCpu };

struct ReportColumn {
  EventId event = 0;
  // The thread, process or CPU. Nothing for an event's column, and for the one that sums the rest.
  std::optional<std::uint32_t> id;
  Tally total;
};

// What a report shows side by side. Events come first, since they cannot be summed; then threads,
// processes or CPUs, if the recording separated them. XML has every event on every CPU.
class ReportColumns {
 public:
  ReportColumns(const Profile& profile, const std::vector<Scale>& scales,
                const ReportOptions& options);

  [[nodiscard]] ColumnAxis axis() const { return axis_; }
  [[nodiscard]] std::size_t size() const { return columns_.size(); }
  [[nodiscard]] const ReportColumn& operator[](std::size_t index) const { return columns_[index]; }
  [[nodiscard]] std::size_t of(const Count& count) const;

  [[nodiscard]] const char* axis_name() const;  // "tid", "tgid" or "cpu".
  // For columns that are not events.
  [[nodiscard]] std::string title(std::size_t index) const;
  [[nodiscard]] std::string header_line(std::size_t index) const;

 private:
  void split_by_task(ColumnAxis axis);
  void split_by_cpu();

  const Profile& profile_;
  ColumnAxis axis_ = ColumnAxis::kEvent;
  std::vector<ReportColumn> columns_;
  // An event's first column, to which the thread's or the CPU's offset is added.
  std::vector<std::uint32_t> by_event_;
  std::vector<std::uint32_t> by_task_;
  std::vector<std::uint32_t> cpus_;  // Sorted.
  std::size_t summed_ = 0;           // Threads or processes in the last column.
};

// The axes that a view may show apart, which its Detail must then keep.
Separation shown_separation(Separation recorded, const ReportOptions& options);

}  // namespace oprof
