#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "libop/store/database.h"
#include "libop/store/recording.h"
#include "libop/store/segment_file.h"

namespace oprof {

// A slice before its chunks are read: `outline` has no tasks, counts or processes.
struct SliceEntry {
  std::int64_t id = 0;
  std::uint64_t samples = 0;  // Of events that do not measure waiting.
  Slice outline;
};

// One segment, as it was when it was opened, whatever is committed, sealed or removed later.
class SegmentReader {
 public:
  explicit SegmentReader(SegmentFile file);

  [[nodiscard]] const SegmentFile& file() const { return file_; }
  [[nodiscard]] const Recording& recording() const { return recording_; }
  [[nodiscard]] std::vector<std::string> replaced_ids() const;

  [[nodiscard]] std::vector<Event> events() const;
  [[nodiscard]] std::vector<Image> images() const;
  [[nodiscard]] Catalog catalog(bool stacks) const;

  [[nodiscard]] std::vector<SliceEntry> slices(TimeRange overlapping = TimeRange::always()) const;
  // Replaces the tasks and counts of `into`. Counts have callers if the catalog has stacks.
  void read_counts(std::int64_t slice_id, const Catalog& catalog, bool stacks, Slice& into) const;
  // The sum of all slices without time, threads, CPUs or stacks; false if none was stored.
  bool read_summary(const Catalog& catalog, Slice& into) const;
  [[nodiscard]] std::vector<Process> processes(std::int64_t slice_id) const;

 private:
  // Runs `decode`, and names this file if it finds a bad chunk.
  void decoding(const std::function<void()>& decode) const;

  SegmentFile file_;
  Database database_;
  Recording recording_;
};

using Segments = std::vector<std::unique_ptr<SegmentReader>>;

// A profile's segments that overlap `range`, oldest first. Each sample is in exactly one of them,
// even while segments are being sealed and merged.
Segments open_segments(const std::string& directory, TimeRange range = TimeRange::always());

// Throws if a segment in the directory has a format that this version must not add to.
void refuse_newer_segments(const std::string& directory);

}  // namespace oprof
