#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libop/model/catalog_growth.h"
#include "libop/model/readings.h"
#include "libop/store/schema.h"
#include "libop/store/segment_file.h"
#include "libop/store/segment_header.h"

namespace oprof {

struct TracePart;

// Fills one segment.
class SegmentWriter {
 public:
  // A segment that readers see grow, commit by commit.
  static std::unique_ptr<SegmentWriter> live(const std::string& directory,
                                             const Recording& recording, WallTime begin);
  // A segment that appears whole, on publish(). `purpose` is its DraftFile's.
  static std::unique_ptr<SegmentWriter> draft(const std::string& directory,
                                              const Recording& recording,
                                              const std::string& purpose, std::string origin = {});

  // All or nothing.
  void append(const CatalogGrowth& growth, const Slice& slice, std::uint64_t commit, bool durable,
              const TracePart* trace = nullptr);
  // Starts with the catalog of another, which can be read for as long as it is open.
  void inherit_catalog(SegmentWriter& other);

  // For a draft: its slices are stored at once, and the catalog in one piece by publish(), which
  // packs it smaller. `summary` is the sum of all slices without time, threads, CPUs or stacks.
  void append_counts(const std::vector<Event>& events, const Slice& slice, CommitRange commits);
  void append_outline(const SliceEntry& entry);  // Of a slice whose counts are elsewhere.
  void append_trace(const TracePart& part);
  void append_readings(const MachineReadings& readings);
  void set_summary(const Slice& summary);
  // Readers ignore the segments whose ids are in `replaced` from then on.
  SegmentFile publish(const Catalog& catalog, Stage stage, std::vector<std::string> replaced = {});

  [[nodiscard]] const SegmentFile& file() const { return file_; }
  [[nodiscard]] TimeRange range() const { return header_.extent.range; }

 private:
  void open(const std::string& path);
  void start_draft(const std::string& path);
  void close();
  void put_header();
  void put_extent();
  void put_catalog(const CatalogGrowth& growth);

  std::optional<DraftFile> draft_;
  SegmentFile file_;
  std::optional<Database> database_;
  std::optional<ChunkTable> chunks_;
  SegmentHeader header_;
  std::vector<Event> stored_events_;
  std::vector<Image> stored_images_;
  std::vector<std::uint64_t> symbol_starts_;
  CatalogSize stored_ = CatalogSize::of();
};

// Replaces a live segment that nobody writes with a plain, compact file. It copies, so a reader
// of the live one can neither block it nor be disturbed.
void seal_segment(const SegmentFile& live);

}  // namespace oprof
