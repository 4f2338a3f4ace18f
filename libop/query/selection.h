// Applies a specification to listed segments, and collects the damage that reading them meets.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "libop/query/image_pattern.h"
#include "libop/query/overlaps.h"
#include "libop/query/process_table.h"
#include "libop/query/profile_source.h"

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
  // Whether choosing a count takes its CPU or its thread, which a summary lacks.
  [[nodiscard]] bool needs_threads_or_cpus() const;
  // Whether only some processes are chosen, by anything but tree:.
  [[nodiscard]] bool chooses_tasks() const;
  [[nodiscard]] bool chooses_trees() const { return !specification_.trees.empty(); }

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

  // In all of the segments, each once, whatever the specification chooses.
  [[nodiscard]] std::uint64_t count_samples();

  void add_processes(const ListedSegment& segment, const SegmentReader& reader,
                     ProcessTable& table);
  [[nodiscard]] ProcessTable read_processes();
  [[nodiscard]] bool in_chosen_tree(HostId host, std::uint32_t pid, WallTime start) const;
  // Those of the chosen processes, and all tunables. They are not yet merged or cut to the time.
  [[nodiscard]] MachineReadings read_readings(const ListedSegment& segment,
                                              const SegmentReader& reader);

 private:
  friend class SegmentFilter;

  [[nodiscard]] std::vector<ImagePattern> patterns_for(const std::vector<std::string>& typed);
  [[nodiscard]] bool chooses_memory(const ProcessMemory& process) const;

  const Specification& specification_;
  TimeRange time_;
  Segments segments_;
  Overlaps overlaps_;
  std::vector<Host> hosts_;
  std::vector<ImagePattern> images_, libraries_, excluded_images_, excluded_libraries_;
  std::set<ProcessKey> tree_members_;
};

// The selection in one segment's terms, worked out once per image, event and string.
class SegmentFilter {
 public:
  SegmentFilter(const Selection& selection, const ListedSegment& segment, const Catalog& catalog);

  // Removes the slice's counts that are not chosen, by anything but their time and their event.
  void apply(Slice& slice);
  // Never the clock that runs beside other events.
  [[nodiscard]] bool chooses_event(EventId event) const { return events_[event]; }
  // An ordered event goes by its name and by its kind.
  [[nodiscard]] bool chooses_traced(std::string_view kind, const std::string& name) const;
  bool allows(const Task& task);
  // For a task that is allowed.
  [[nodiscard]] bool chooses_place(const Task& task, std::uint32_t cpu, LocationId leaf) const;
  [[nodiscard]] bool chooses_a_level() const;

 private:
  struct ImageVerdict {
    bool named = false;  // By image:.
    bool allowed_as_application = false;
    bool allowed_as_code = false;
  };

  const Selection& selection_;
  const Specification& specification_;
  const Catalog& catalog_;
  HostId host_;
  std::vector<bool> events_;
  std::vector<ImageVerdict> images_;
  bool any_code_;
  std::vector<std::optional<bool>> comms_, cgroups_;  // By StringId.
};

}  // namespace oprof
