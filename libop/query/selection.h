// Applies a specification to open segments.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "libop/query/image_pattern.h"
#include "libop/query/process_table.h"
#include "libop/query/specification.h"
#include "libop/store/segment_reader.h"

namespace oprof {

// since: and until: as whole ticks, so that ranges which meet share no sample.
TimeRange in_whole_ticks(TimeRange time);

class Selection {
 public:
  // Keeps the segments of the chosen hosts. `specification` must outlive it.
  Selection(const Specification& specification, TimeRange time, Segments segments);

  [[nodiscard]] const Segments& segments() const { return segments_; }
  [[nodiscard]] TimeRange time() const { return time_; }
  [[nodiscard]] const std::vector<Host>& hosts() const { return hosts_; }
  [[nodiscard]] HostId host_of(const SegmentReader& segment) const;
  // Whether choosing a count takes its CPU or its thread, which a summary lacks.
  [[nodiscard]] bool needs_threads_or_cpus() const;

  // Whether only some processes are chosen, by anything but tree:.
  [[nodiscard]] bool chooses_tasks() const;

  [[nodiscard]] ProcessTable read_processes() const;
  [[nodiscard]] bool in_chosen_tree(HostId host, std::uint32_t pid, WallTime start) const;

 private:
  friend class SegmentFilter;

  const Specification& specification_;
  TimeRange time_;
  Segments segments_;
  std::vector<Host> hosts_;
  std::vector<ImagePattern> images_, libraries_, excluded_images_, excluded_libraries_;
  std::set<ProcessKey> tree_members_;
};

// The selection in one segment's terms, worked out once per image, event and string.
class SegmentFilter {
 public:
  SegmentFilter(const Selection& selection, const SegmentReader& segment, const Catalog& catalog);

  // Removes the slice's counts that are not chosen, by anything but their time.
  void apply(Slice& slice);

 private:
  struct ImageVerdict {
    bool named = false;  // By image:.
    bool allowed_as_application = false;
    bool allowed_as_code = false;
  };

  bool allows(const Task& task);

  const Selection& selection_;
  const Specification& specification_;
  const Catalog& catalog_;
  HostId host_;
  std::vector<bool> events_;
  std::vector<ImageVerdict> images_;
  std::vector<std::optional<bool>> comms_, cgroups_;  // By StringId.
};

}  // namespace oprof
