#include "libop/store/session_writer.h"

#include "libop/base/files.h"
#include "libop/store/segment_reader.h"
#include "libop/store/segment_writer.h"

namespace oprof {
namespace {

constexpr Nanoseconds kLongestSegment = 10 * kMinute;
// Each is just short of where a reader's index would double. Together they come to 10 MiB.
constexpr std::size_t kMostStackNodes = 350'000;
constexpr std::size_t kMostLocations = 180'000;
constexpr std::size_t kMostOtherRows = 45'000;

// A live segment that cannot be sealed, on a full disk say, is still read as it is.
void seal_live_segments(const std::string& directory) {
  remove_segment_litter(directory);
  for (const SegmentFile& file : list_segments(directory)) {
    if (file.stage != Stage::kLive) continue;
    try {
      seal_segment(file);
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace

SessionWriter::SessionWriter(std::string profile_directory, Recording recording)
    : directory_(std::move(profile_directory)), recording_(std::move(recording)) {
  if (recording_.id.empty()) recording_.id = random_hex(12);
  refuse_newer_segments(directory_);
  make_directories(parent_directory(directory_));
  make_profile_directory(directory_);
  seal_live_segments(directory_);
}

SessionWriter::~SessionWriter() {
  try {
    seal();
  } catch (const std::exception&) {
    return;  // All is committed, and the next writer seals it.
  }
}

void SessionWriter::commit(CatalogGrowth growth, const Slice& slice, bool durable,
                           const TracePart* trace) {
  catalog_size_ = growth.added_to(catalog_size_);
  unstored_.append(std::move(growth));
  if (recording_.began == 0) recording_.began = slice.range.begin;
  // Someone may have removed the profile by hand.
  if (!segment_ || !path_exists(segment_->file().path)) {
    make_profile_directory(directory_);
    auto next = SegmentWriter::live(directory_, recording_, slice.range.begin);
    if (segment_) next->inherit_catalog(*segment_);
    segment_ = std::move(next);
  }
  segment_->append(unstored_, slice, ++commits_, durable, trace);
  unstored_ = {};
}

bool SessionWriter::segment_is_full() const {
  const CatalogSize& size = catalog_size_;
  return (segment_ && segment_->range().length() >= kLongestSegment) ||
         size.stacks >= kMostStackNodes || size.locations >= kMostLocations ||
         size.symbols + size.strings >= kMostOtherRows;
}

void SessionWriter::seal() {
  unstored_ = {};
  catalog_size_ = CatalogSize::of();
  if (!segment_) return;
  segment_.reset();
  seal_live_segments(directory_);
}

}  // namespace oprof
