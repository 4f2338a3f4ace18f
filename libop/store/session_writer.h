#pragma once

#include <memory>
#include <string>

#include "libop/model/catalog_growth.h"
#include "libop/model/slice.h"
#include "libop/store/recording.h"

namespace oprof {

class SegmentWriter;
struct TracePart;

// Adds segments to one profile, such as DIR/samples/current. A segment is a self-contained
// SQLite file for a stretch of time. Files get their read permissions and their group from the
// profile's directory. Use from one thread at a time, and one writer per profile.
//
//   CatalogStream names;
//   for (;;) {
//     const Slice slice = next_slice(names);
//     writer.commit(names.take_growth(), slice);
//     if (writer.segment_is_full()) { writer.seal(); names = {}; }
//   }
class SessionWriter {
 public:
  // Creates the directory if need be, and seals whatever a killed writer left there.
  SessionWriter(std::string profile_directory, Recording recording);
  ~SessionWriter();  // Seals, if it can.

  // Stores the slice and what the catalog has gained, all or nothing. On failure (a full disk) it
  // throws, and keeps the growth for the next commit. A `durable` commit also survives a power cut
  // once it returns.
  void commit(CatalogGrowth growth, const Slice& slice, bool durable = true,
              const TracePart* trace = nullptr);
  // Between seals, `catalog` must be the same one, only grown.
  void commit(const Catalog& catalog, const Slice& slice, bool durable = true,
              const TracePart* trace = nullptr) {
    commit(CatalogGrowth::of(catalog, catalog_size_), slice, durable, trace);
  }

  // The segment is old enough, or its catalog large enough, that a new one should start. This
  // bounds what a report must decode for a short stretch of time.
  [[nodiscard]] bool segment_is_full() const;

  // Ends the segment, if one is open. The next commit starts another, with a new catalog, and
  // creates the directory again if it has been saved under another name or erased since.
  void seal();
  // For the segments that start from now on.
  void set_separation(Separation separation) { recording_.separation = separation; }
  [[nodiscard]] const Recording& recording() const { return recording_; }
  [[nodiscard]] std::uint64_t commits() const { return commits_; }  // The number of the last.

 private:
  std::string directory_;
  Recording recording_;
  std::uint64_t commits_ = 0;
  std::unique_ptr<SegmentWriter> segment_;
  CatalogGrowth unstored_;
  CatalogSize catalog_size_ = CatalogSize::of();  // With `unstored_`.
};

}  // namespace oprof
