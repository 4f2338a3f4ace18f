#pragma once

#include <memory>
#include <string>

#include "libop/model/slice.h"
#include "libop/store/recording.h"

namespace oprof {

class SegmentWriter;

// Adds segments to one profile, such as DIR/samples/current. A segment is a self-contained
// SQLite file for a stretch of time. Files get their read permissions and their group from the
// profile's directory. Use from one thread at a time, and one writer per profile.
//
//   CatalogBuilder names;
//   for (;;) {
//     writer.commit(names.catalog(), next_slice(names));
//     if (writer.segment_is_full()) { writer.seal(); names = {}; }
//   }
class SessionWriter {
 public:
  // Creates the directory if need be, and seals whatever a killed writer left there.
  SessionWriter(std::string profile_directory, Recording recording);
  ~SessionWriter();  // Seals, if it can.

  // Stores the slice and what the catalog has gained, all or nothing. On failure (a full disk) it
  // throws, and may be called again with the same or another slice. Between seals, `catalog` must
  // be the same one, only grown. A `durable` commit also survives a power cut once it returns.
  void commit(const Catalog& catalog, const Slice& slice, bool durable = true);

  // The segment is old enough, or its catalog large enough, that a new one should start. This is
  // what keeps the writer's memory from growing with its age.
  [[nodiscard]] bool segment_is_full() const;

  // Ends the segment, if one is open. The next commit starts another, with any catalog, and
  // creates the directory again if it has been saved under another name or erased since.
  void seal();
  // Seals if it differs from the present one, so the catalog may be kept or replaced.
  void set_separation(Separation separation);

 private:
  std::string directory_;
  Recording recording_;
  std::unique_ptr<SegmentWriter> segment_;
};

}  // namespace oprof
