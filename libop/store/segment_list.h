// The segments of a profile at one moment. A history has thousands, so they are not held open.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libop/model/damage.h"
#include "libop/store/segment_reader.h"

namespace oprof {

// A listed segment has since been merged into another, or has expired. List them again.
class SegmentGone : public Error {
 public:
  using Error::Error;
};

class ListedSegment {
 public:
  explicit ListedSegment(const SegmentFile& file);

  [[nodiscard]] const SegmentFile& file() const { return file_; }
  [[nodiscard]] const SegmentHeader& header() const { return header_; }
  [[nodiscard]] const Recording& recording() const { return header_.recording; }
  // As it was when it was listed. Throws SegmentGone or UnreadableSegment.
  [[nodiscard]] std::shared_ptr<const SegmentReader> open() const;

 private:
  SegmentFile file_;
  SegmentHeader header_;
  std::shared_ptr<const SegmentReader> live_;  // Only a live one changes, and so stays open.
};

struct Segments {
  std::vector<ListedSegment> list;  // Oldest first, within each profile.
  std::vector<Damage> damage;

  [[nodiscard]] bool empty() const { return list.empty() && damage.empty(); }
  void append(Segments other);

  // Calls visit(reader). If that meets damage, it is noted, and the result is false.
  template <typename Visit>
  bool read(const ListedSegment& segment, Visit visit) {
    return reading(segment, segment.header().extent.range, [&] { visit(*segment.open()); });
  }
  // The same for what reads only that time of it.
  template <typename Read>
  bool reading(const ListedSegment& segment, TimeRange time, Read read) {
    try {
      read();
      return true;
    } catch (const UnreadableSegment& error) {
      add_damage(damage, {segment.file().path, error.what(), time});
      return false;
    }
  }
};

// A profile's segments that overlap `range`. No sample is left out, even while segments are being
// sealed and merged, and a merged segment hides those that it was made from.
Segments open_segments(const std::string& directory, TimeRange range = TimeRange::always());

// Calls read() until no segment goes from under it. It must list the segments itself.
template <typename Read>
auto with_steady_segments(Read read) {
  constexpr int kMostAttempts = 100;
  for (int attempt = 1;; ++attempt) {
    try {
      return read();
    } catch (const SegmentGone&) {
      if (attempt == kMostAttempts) throw;
    }
  }
}

}  // namespace oprof
