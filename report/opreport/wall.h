// The parts of opreport --wall.
#pragma once

#include <cstddef>
#include <vector>

#include "report/analysis/threads.h"
#include "report/opreport/report.h"

namespace oprof {

inline constexpr std::size_t kLongestWaitsShown = 10;

struct WallSums {
  const Report& report;
  std::vector<ThreadGroup> groups;  // Threads, unless --group-by or --merge joined them.
  Places places;

  [[nodiscard]] bool is_grouped() const {
    return report.groups.active() || report.options.merge.tid;
  }
  // The first of the groups, as many as --top asks for.
  [[nodiscard]] std::vector<ThreadGroup> top_groups() const;
};

void write_wall_text(WallSums& sums, ReportOutput& out);
void write_wall_records(WallSums& sums, ReportOutput& out);

}  // namespace oprof
