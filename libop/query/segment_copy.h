#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "libop/model/trace.h"
#include "libop/query/selection.h"

namespace oprof {

class CatalogBuilder;
class SegmentWriter;

// Writes what is selected as segments that never expire, with only the names that they use. They
// tell nothing of other processes than which one started which.
class SegmentCopier {
 public:
  struct Options {
    std::string narrowing;  // The words that leave out some of what was recorded at a given time.
    // What another machine, or a stranger, says of who owned a binary must grant nothing here.
    bool forget_owners = false;
    // The traced segments from the selected time onward. An event is stored where it ends.
    Selection* later_traces = nullptr;
  };
  SegmentCopier(Selection& selection, Options options);

  // Nothing is written if it has nothing that the selection's other segments do not give.
  std::optional<SegmentFile> copy(const ListedSegment& segment, const std::string& directory);

 private:
  void choose_processes();
  [[nodiscard]] std::vector<Process> processes_to_copy(const ListedSegment& segment,
                                                       const SegmentReader& reader);
  [[nodiscard]] Recording recording_to_copy(const ListedSegment& segment) const;
  [[nodiscard]] MachineReadings readings_to_copy(const ListedSegment& segment,
                                                 const SegmentReader& reader);
  void copy_trace(Selection& from, const ListedSegment& segment, const SegmentReader& reader,
                  const Catalog& catalog, CatalogBuilder& names, SegmentWriter& writer);
  void copy_later_traces(const ListedSegment& last, CatalogBuilder& names, SegmentWriter& writer);

  Selection& selection_;
  Options options_;
  std::map<std::string, std::string> origins_;  // The copies', by the originals'.
  // Where only some processes are copied: whether each keeps its command line.
  std::optional<std::map<ProcessKey, bool>> processes_;
  std::set<ProcessKey> ancestors_;  // Those of them that are there only for their descendants.
  bool root_is_chosen_ = true;
  // The begin, length, thread and kind of those that the copy in hand has from later segments.
  std::set<std::tuple<WallTime, Nanoseconds, std::uint32_t, TraceKind>> later_events_;
};

}  // namespace oprof
