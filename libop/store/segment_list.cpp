#include "libop/store/segment_list.h"

#include <iterator>
#include <set>

#include "libop/base/files.h"

namespace oprof {
namespace {

Segments open_listed(const std::vector<SegmentFile>& files, TimeRange range) {
  Segments segments;
  std::set<std::string> replaced;
  for (const SegmentFile& file : files) {
    if (!file.range.overlaps(range)) continue;
    try {
      const std::vector<std::string>& ids = segments.list.emplace_back(file).header().replaces;
      replaced.insert(ids.begin(), ids.end());
    } catch (const UnreadableSegment& error) {
      const bool dated = file.range != TimeRange::always();
      segments.damage.push_back({file.path, error.what(), dated ? file.range : TimeRange{}});
    }
  }
  std::erase_if(segments.list, [&](const ListedSegment& segment) {
    return replaced.contains(segment.header().id) || !segment.header().extent.range.overlaps(range);
  });
  return segments;
}

}  // namespace

ListedSegment::ListedSegment(const SegmentFile& file) : file_(file) {
  auto reader = std::make_shared<const SegmentReader>(file);
  header_ = reader->header();
  if (file.stage == Stage::kLive) live_ = std::move(reader);
}

std::shared_ptr<const SegmentReader> ListedSegment::open() const {
  if (live_) return live_;
  try {
    return std::make_shared<const SegmentReader>(file_);
  } catch (const UnreadableSegment&) {
    if (path_exists(file_.path)) throw;
    throw SegmentGone(file_.path + " was removed while the profile was being read", "try again");
  }
}

void Segments::append(Segments other) {
  std::ranges::move(other.list, std::back_inserter(list));
  std::ranges::move(other.damage, std::back_inserter(damage));
}

Segments open_segments(const std::string& directory, TimeRange range) {
  // A new file always appears before the ones it replaces go, and names are never reused. So if
  // the list is the same after opening as before, it is whole.
  std::vector<SegmentFile> before = list_segments(directory);
  for (int attempt = 0; attempt < 1000; ++attempt) {
    Segments segments = open_listed(before, range);
    std::vector<SegmentFile> after = list_segments(directory);
    if (after == before) return segments;
    before = std::move(after);
  }
  throw Error("the files in " + directory + " keep changing", "try again");
}

}  // namespace oprof
