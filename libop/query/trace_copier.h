#pragma once

#include <array>
#include <optional>
#include <vector>

#include "libop/model/catalog_builder.h"
#include "libop/query/selection.h"
#include "libop/store/trace_part.h"

namespace oprof {

// Chooses among one segment's ordered events, and gives them the ids of another catalog.
class TraceCopier {
 public:
  // An event is in `time` if it begins in it, so ranges that meet share none.
  TraceCopier(const Selection& selection, const ListedSegment& segment, const Catalog& from,
              CatalogBuilder& to, TimeRange time);

  // False if it is not chosen. Else its task is added to `tasks`.
  bool copy(TraceEvent& event, const TracePart& part, CountTable& tasks);
  // Copies whatever an event of these parts may need.
  void copy_names(const std::vector<TracePart>& parts, CountTable& tasks);

 private:
  bool chooses_name(const TraceEvent& event);
  Task copy(Task task);

  const Catalog& from_;
  SegmentFilter filter_;
  CatalogCopier names_;
  HostId host_;
  TimeRange time_;
  std::array<std::vector<std::optional<bool>>, static_cast<std::size_t>(kLastTraceKind) + 1>
      chosen_names_;
  std::vector<std::optional<bool>> chosen_functions_;  // By symbol.
};

}  // namespace oprof
