#pragma once

#include <map>
#include <optional>
#include <string>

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
  };
  SegmentCopier(Selection& selection, Options options);

  // Nothing is written if it has nothing that the selection's other segments do not give.
  std::optional<SegmentFile> copy(const ListedSegment& segment, const std::string& directory);

 private:
  void choose_processes();
  [[nodiscard]] std::vector<Process> processes_to_copy(const ListedSegment& segment,
                                                       const SegmentReader& reader);
  [[nodiscard]] Recording recording_to_copy(const ListedSegment& segment) const;
  void copy_trace(const ListedSegment& segment, const SegmentReader& reader, const Catalog& catalog,
                  CatalogBuilder& names, SegmentWriter& writer);

  Selection& selection_;
  Options options_;
  std::map<std::string, std::string> origins_;  // The copies', by the originals'.
  // Where only some processes are copied: whether each keeps its command line.
  std::optional<std::map<ProcessKey, bool>> processes_;
  bool root_is_chosen_ = true;
};

}  // namespace oprof
