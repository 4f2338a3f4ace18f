// Finds the samples that several segments hold: archives of one machine that overlap, a copied
// profile, a file that is there twice. One segment gives each, and the others leave it out.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "libop/store/segment_list.h"

namespace oprof {

// What other segments give of one slice.
class Repeats {
 public:
  // What a specification can choose a count by, in terms that hold in any segment.
  using Keys = std::set<std::string>;

  // The counts in `time` are given elsewhere: all of them, or those with one of `only`.
  void add(TimeRange time, std::shared_ptr<const Keys> only = nullptr);

  [[nodiscard]] bool empty() const { return parts_.empty(); }
  // The time of the slice that no other segment covers.
  [[nodiscard]] std::vector<TimeRange> new_time(const Slice& outline) const;
  // The time from which counts may be left. Empty if the slice adds nothing.
  [[nodiscard]] std::vector<TimeRange> open_time(const Slice& outline) const;
  // Takes the repeated counts out of `slice`.
  void remove_from(Slice& slice, const Slice& outline, const Catalog& catalog) const;

  static Keys keys_of(const Slice& slice, const Catalog& catalog);

 private:
  struct Part {
    TimeRange time;
    std::shared_ptr<const Keys> only;
  };
  std::vector<Part> parts_;
};

class Overlaps {
 public:
  // Of equals, the earlier segment gives the samples. Segments that add nothing at all may be
  // removed. Throws if samples that two hold cannot be told apart.
  explicit Overlaps(Segments& segments);

  [[nodiscard]] const Repeats& of(const ListedSegment& segment, const SliceEntry& entry) const;
  [[nodiscard]] bool involves(const ListedSegment& segment) const {
    return repeats_.contains(segment.file().path);
  }

 private:
  void resolve(Segments& segments, const std::vector<const ListedSegment*>& group);

  std::map<std::string, std::map<std::uint64_t, Repeats>> repeats_;  // By path, then by slice.
};

// Which segments were written side by side, for samples that have no commit numbers.
std::string origin_of(const ListedSegment& segment);

}  // namespace oprof
