// The files of a profile's directory. A name says enough to choose segments without opening them:
// BEGIN-END-STAGE-ID.db, with times in whole seconds since the epoch, rounded outward.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libop/base/time.h"

namespace oprof {

inline constexpr std::size_t kSegmentIdBytes = 6;

enum class Stage {
  kLive,     // Being written, or left so by a writer that was killed. Its END is 0.
  kKept,     // Sealed, and never coarsened or expired.
  kFine,     // Sealed at full resolution.
  kCoarse,   // Coarsened, perhaps from several.
  kSummary,  // Of several coarse ones, which stay. Its name ends in .sum.
};

struct SegmentFile {
  std::string path;
  TimeRange range = TimeRange::always();  // Holds all that the segment covers.
  WallTime started = 0;                   // BEGIN.
  Stage stage = Stage::kKept;
  std::string id;  // Stays the same when a live segment is sealed.

  static SegmentFile named(const std::string& directory, TimeRange range, Stage stage,
                           std::string id);
  [[nodiscard]] bool was_renamed() const;     // Its name is not one that we give.
  [[nodiscard]] std::uint64_t bytes() const;  // With its log.
  void remove() const;
  bool operator==(const SegmentFile&) const = default;
};

// Oldest first. A live segment whose sealed copy exists is left out. A .db file with another
// kind of name counts as a kept segment of unknown time.
std::vector<SegmentFile> list_segments(const std::string& directory);

std::vector<SegmentFile> list_summaries(const std::string& directory);

// Whether we made this file: a segment, its log, a summary or a draft.
bool is_segment_file(const std::string& path);

// Removes what list_segments leaves out: live files that were sealed, and logs without a segment.
// Only the profile's writer may call it, and not while it has a live segment.
void remove_segment_litter(const std::string& directory);

// Creates the directory, if it is missing, with the mode and group of the one above it.
void make_profile_directory(const std::string& directory);
// Creates an empty file that those who can read its directory can read.
void create_shared_file(const std::string& path);

// A segment being made under a hidden name, and removed unless it is published.
class DraftFile {
 public:
  // One draft per `purpose` exists at a time, so a killed writer's is replaced by the next.
  DraftFile(const std::string& directory, const std::string& purpose);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  [[nodiscard]] const std::string& path() const { return path_; }
  void publish(const SegmentFile& file) const;

 private:
  std::string path_;
};

}  // namespace oprof
