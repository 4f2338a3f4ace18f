// Applies a specification to listed segments, and collects the damage that reading them meets.
#pragma once

#include <functional>
#include <vector>

#include "libop/query/criteria.h"
#include "libop/query/overlaps.h"
#include "libop/query/process_table.h"
#include "libop/query/session_source.h"

namespace oprof {

// since: and until: as whole ticks, so that ranges which meet share no sample.
TimeRange in_whole_ticks(TimeRange time);

class Selection {
 public:
  // Keeps the segments of the chosen hosts. `specification` must outlive it.
  Selection(const Specification& specification, TimeRange time, Segments segments);

  [[nodiscard]] const std::vector<ListedSegment>& segments() const { return segments_.list; }
  [[nodiscard]] const std::vector<Damage>& damage() const { return segments_.damage; }
  [[nodiscard]] TimeRange time() const { return time_; }
  [[nodiscard]] const std::vector<Host>& hosts() const { return hosts_; }
  [[nodiscard]] HostId host_of(const ListedSegment& segment) const;
  [[nodiscard]] const Criteria& criteria() const { return criteria_; }
  [[nodiscard]] bool chooses_trees() const { return !criteria_.specification().trees.empty(); }

  void for_each_segment(const SegmentWatcher& watcher,
                        const std::function<void(const ListedSegment&)>& visit) const;

  // As in Segments.
  template <typename Visit>
  bool read(const ListedSegment& segment, Visit visit) {
    return segments_.read(segment, visit);
  }
  template <typename Read>
  bool reading(const ListedSegment& segment, TimeRange time, Read read) {
    return segments_.reading(segment, time, read);
  }
  [[nodiscard]] const Repeats& repeats(const ListedSegment& segment,
                                       const SliceEntry& entry) const {
    return overlaps_.of(segment, entry);
  }

  [[nodiscard]] bool has_repeats(const ListedSegment& segment) const {
    return overlaps_.involves(segment);
  }
  // In all of the segments, each once, whatever the specification chooses.
  [[nodiscard]] std::uint64_t count_samples();

  void add_processes(const ListedSegment& segment, const SegmentReader& reader,
                     ProcessTable& table);
  [[nodiscard]] ProcessTable read_processes();
  // Those of the chosen processes, and all tunables. They are not yet merged or cut to the time.
  [[nodiscard]] MachineReadings read_readings(const ListedSegment& segment,
                                              const SegmentReader& reader);

 private:
  Criteria criteria_;
  TimeRange time_;
  Segments segments_;
  Overlaps overlaps_;
  std::vector<Host> hosts_;
};

// The selection in one segment's terms.
class SegmentFilter : public CountChooser {
 public:
  SegmentFilter(const Selection& selection, const ListedSegment& segment, const Catalog& catalog);
};

}  // namespace oprof
