#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libop/model/readings.h"
#include "libop/store/database.h"
#include "libop/store/segment_file.h"
#include "libop/store/segment_header.h"

namespace oprof {

class SegmentFormat;
class TraceBlockCursor;
struct TraceBlock;
struct TraceEvent;
struct TracePart;

// One segment, as it was when it was opened, whatever is committed, sealed or removed later.
// Whatever cannot be read throws UnreadableSegment.
class SegmentReader {
 public:
  explicit SegmentReader(SegmentFile file);
  SegmentReader(const SegmentReader&) = delete;  // The format points at the database.
  SegmentReader& operator=(const SegmentReader&) = delete;
  ~SegmentReader();

  [[nodiscard]] const SegmentFile& file() const { return file_; }
  [[nodiscard]] const SegmentHeader& header() const { return header_; }
  [[nodiscard]] const Recording& recording() const { return header_.recording; }

  [[nodiscard]] std::vector<Event> events() const;
  [[nodiscard]] std::vector<Image> images() const;
  [[nodiscard]] Catalog catalog(bool stacks) const;

  [[nodiscard]] std::vector<SliceEntry> slices(TimeRange overlapping = TimeRange::always()) const;
  // Replaces the tasks and counts of `into`. Counts have callers if the catalog has stacks.
  void read_counts(const SliceEntry& entry, const Catalog& catalog, bool stacks, Slice& into) const;
  // The sum of all slices without time, threads, CPUs or stacks; false if none can be read.
  bool read_summary(const Catalog& catalog, Slice& into) const;
  [[nodiscard]] std::vector<Process> processes(const SliceEntry& entry) const;
  [[nodiscard]] MachineReadings readings() const;  // Of all slices, and not yet merged.

  // The catalog must have its stacks.
  [[nodiscard]] std::vector<TracePart> trace_parts(const Catalog& catalog) const;
  void check_trace_block(const TraceBlock& block) const;
  [[nodiscard]] std::unique_ptr<TraceBlockCursor> open_trace_block(const TracePart& part,
                                                                   const TraceBlock& block,
                                                                   const Catalog& catalog) const;
  bool next_in_trace(TraceBlockCursor& cursor, TraceEvent& event) const;

 private:
  // Runs `decode`, and names this file if it finds a bad chunk.
  template <typename Decode>
  auto decoding(Decode decode) const;

  SegmentFile file_;
  Database database_;
  std::unique_ptr<SegmentFormat> format_;
  SegmentHeader header_;
};

// Throws if a segment in the directory has a format that this version must not add to.
void refuse_newer_segments(const std::string& directory);

}  // namespace oprof
