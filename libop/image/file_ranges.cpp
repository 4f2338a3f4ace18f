#include "libop/image/file_ranges.h"

#include <algorithm>

namespace oprof {

FileRanges joined(FileRanges ranges, std::uint64_t gap) {
  // Most calls add a few to thousands that are in order.
  const auto unsorted = std::ranges::is_sorted_until(ranges, {}, &AddressRange::start);
  std::ranges::sort(unsorted, ranges.end(), {}, &AddressRange::start);
  std::ranges::inplace_merge(ranges, unsorted, {}, &AddressRange::start);
  FileRanges all;
  for (const AddressRange range : ranges) {
    if (range.end <= range.start) continue;
    if (all.empty() || range.start > all.back().end + gap) all.push_back(range);
    all.back().end = std::max(all.back().end, range.end);
  }
  return all;
}

FileRanges united(FileRanges ranges, std::span<const AddressRange> more) {
  ranges.insert(ranges.end(), more.begin(), more.end());
  return joined(std::move(ranges));
}

FileRanges without(const FileRanges& ranges, const FileRanges& taken) {
  FileRanges rest;
  for (AddressRange range : ranges) {
    auto hole = std::ranges::upper_bound(taken, range.start, {}, &AddressRange::end);
    for (; hole != taken.end() && hole->start < range.end; ++hole) {
      if (range.start < hole->start) rest.push_back({range.start, hole->start});
      range.start = hole->end;
    }
    if (range.start < range.end) rest.push_back(range);
  }
  return rest;
}

}  // namespace oprof
