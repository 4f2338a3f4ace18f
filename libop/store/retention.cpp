#include "libop/store/retention.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/store/coarsen.h"
#include "libop/store/day_summary.h"
#include "libop/store/kept_images.h"
#include "libop/store/segment_reader.h"

namespace oprof {
namespace {

constexpr Nanoseconds kFullResolutionAge = kHour;
// A copy is made when its image is first sampled, and the samples are committed within this.
constexpr Nanoseconds kCopyGrace = 30 * kSecond;

std::string describe(TimeRange range) {
  return fmt::format("{} to {}", format_time(range.begin), format_time(range.end));
}

template <typename Range, typename Size>
std::uint64_t total_of(const Range& items, Size size_of) {
  std::uint64_t total = 0;
  for (const auto& item : items) total += size_of(item);
  return total;
}

class RetentionPass {
 public:
  RetentionPass(const std::string& directory, const Retention& retention, WallTime now,
                const Housekeeping& housekeeping)
      : session_{directory}, retention_(retention), now_(now), housekeeping_(housekeeping) {}

  void run() {
    remove_replaced_inputs();
    for (const SegmentFile& file : too_old()) expire(file, "--max-age");
    coarsen_old_hours();
    remove_stale_summaries(session_.current());
    summarize_old_days();
    images_ = list_kept_images(session_);
    if (!expired_any_ && !over_size()) return;
    forget_unused_images();
    trim_images();
    while (over_size() && !stopping()) {
      const std::vector<SegmentFile> files = sealed();
      if (files.empty()) break;
      if (files[0].stage == Stage::kFine && coarsen({files[0]})) continue;
      expire(files[0], "--max-size");
      if (files[0].range.end >= earliest_image_use()) forget_unused_images();
    }
  }

 private:
  [[nodiscard]] bool stopping() const {
    return housekeeping_.should_stop && housekeeping_.should_stop();
  }

  void log(const std::string& line) const {
    if (housekeeping_.log) housekeeping_.log(line);
  }

  // The segments that may be coarsened or expired, oldest first.
  [[nodiscard]] std::vector<SegmentFile> sealed() const {
    std::vector<SegmentFile> files = list_segments(session_.current());
    std::erase_if(files, [](const SegmentFile& file) { return file.stage < Stage::kFine; });
    return files;
  }

  // How much of the stretch may be a jump of the clock that would cost most of the history.
  [[nodiscard]] Nanoseconds possible_jump(TimeRange stretch) const {
    const Nanoseconds unwatched = stretch.within({0, housekeeping_.steady_since}).length();
    return unwatched > retention_.max_age / 2 ? unwatched : 0;
  }

  // Oldest first. A segment's age leaves out the longest possible jump since it ended.
  [[nodiscard]] std::vector<SegmentFile> too_old() const {
    std::vector<SegmentFile> files = list_segments(session_.current());
    std::vector<SegmentFile> old;
    WallTime next_begin = now_;
    Nanoseconds jump = 0;
    std::reverse(files.begin(), files.end());
    for (const SegmentFile& file : files) {
      if (file.stage == Stage::kKept) continue;
      const bool live = file.stage == Stage::kLive;
      const WallTime end = live ? now_ : file.range.end;
      jump = std::max(jump, possible_jump({end, next_begin}));
      if (!live && now_ - end - jump >= retention_.max_age) old.insert(old.begin(), file);
      // A jump may also lie within a segment, and make it longer than any that we write.
      const Nanoseconds longest =
          file.stage == Stage::kCoarse ? kHour + 15 * kMinute : 15 * kMinute;
      jump = std::max(jump, possible_jump({file.started + longest, std::min(end, now_)}));
      next_begin = std::min(next_begin, file.started);
    }
    return old;
  }

  [[nodiscard]] std::uint64_t image_bytes() const {
    return total_of(images_, [](const auto& kept) { return kept.second.bytes; });
  }

  [[nodiscard]] bool over_size() const {
    const auto size_of = [](const SegmentFile& file) {
      return file.stage == Stage::kKept ? 0 : file.bytes();
    };
    const std::uint64_t samples = total_of(list_segments(session_.current()), size_of) +
                                  total_of(list_summaries(session_.current()), size_of);
    return samples + image_bytes() > retention_.max_size;
  }

  [[nodiscard]] WallTime earliest_image_use() const {
    WallTime earliest = TimeRange::always().end;
    for (const auto& [id, image] : images_) {
      if (image.last_used != 0) earliest = std::min(earliest, image.last_used);
    }
    return earliest;
  }

  // A kill between publishing a coarse segment and removing its inputs leaves them, hidden.
  void remove_replaced_inputs() const {
    const std::vector<SegmentFile> files = sealed();
    for (const SegmentFile& coarse : files) {
      const auto suspect = [&](const SegmentFile& file) {
        return file.stage == Stage::kFine && coarse.range.contains(file.range);
      };
      if (coarse.stage != Stage::kCoarse || std::none_of(files.begin(), files.end(), suspect)) {
        continue;
      }
      const std::vector<std::string> ids = SegmentReader(coarse).header().replaces;
      for (const SegmentFile& file : files) {
        if (std::find(ids.begin(), ids.end(), file.id) != ids.end()) file.remove();
      }
    }
  }

  void expire(const SegmentFile& file, std::string_view limit) {
    const std::uint64_t bytes = file.bytes();
    for (const SegmentFile& summary : list_summaries(session_.current())) {
      if (summary.range.contains(file.range)) summary.remove();
    }
    file.remove();
    expired_any_ = true;
    log(fmt::format("Expired the samples of {} ({}), to stay within {}.", describe(file.range),
                    format_size(bytes), limit));
  }

  bool coarsen(const std::vector<SegmentFile>& files) const {
    const std::string when = describe(files.front().range.spanning(files.back().range));
    try {
      coarsen_segments(files, housekeeping_.should_stop);
      if (!stopping()) log(fmt::format("Made the samples of {} coarser.", when));
      return true;
    } catch (const Error& error) {
      log(fmt::format("Cannot make the samples of {} coarser: {}", when, error.describe()));
      return false;
    }
  }

  // Each hour is merged once, when the last of its segments is old enough.
  void coarsen_old_hours() const {
    std::map<WallTime, std::vector<SegmentFile>> hours;
    for (const SegmentFile& file : sealed()) {
      if (file.stage == Stage::kFine) hours[round_down(file.range.begin, kHour)].push_back(file);
    }
    const WallTime threshold = now_ - kFullResolutionAge;
    for (const auto& [hour, files] : hours) {
      const auto old = [&](const SegmentFile& file) { return file.range.end <= threshold; };
      if (hour + kHour <= threshold && std::all_of(files.begin(), files.end(), old)) coarsen(files);
    }
  }

  // Each day is summarized once, when all of it is coarse. Not the oldest, which is next to expire.
  void summarize_old_days() const {
    std::map<WallTime, std::vector<SegmentFile>> days;
    for (const SegmentFile& file : sealed()) days[round_down(file.started, kDay)].push_back(file);
    if (!days.empty()) days.erase(days.begin());
    for (const SegmentFile& summary : list_summaries(session_.current())) {
      days.erase(round_down(summary.started, kDay));
    }
    for (auto& [day, files] : days) {
      if (now_ < day + kDay + kHour + kFullResolutionAge) break;
      std::erase_if(files, [](const SegmentFile& file) { return file.stage != Stage::kCoarse; });
      try {
        if (files.size() > 1) summarize_segments(files, housekeeping_.should_stop);
      } catch (const Error& error) {
        return log(fmt::format("Cannot summarize the samples of {}: {}",
                               describe({day, day + kDay}), error.describe()));
      }
    }
  }

  // Leaves in images_ those that count against the limit.
  void forget_unused_images() {
    images_ = list_kept_images(session_);
    find_image_uses(session_, images_);
    std::erase_if(images_, [&](const auto& entry) {
      const KeptImage& image = entry.second;
      const bool unused = image.last_used == 0 && image.copied < now_ - kCopyGrace;
      if (unused) remove_kept_image(image);
      return unused || image.permanent;
    });
  }

  // Samples are worth more than copies, which only annotation needs: copies get half at most.
  void trim_images() {
    while (image_bytes() > retention_.max_size / 2 && over_size()) {
      const auto victim =
          std::min_element(images_.begin(), images_.end(), [](const auto& a, const auto& b) {
            return std::tie(a.second.last_used, b.second.bytes) <
                   std::tie(b.second.last_used, a.second.bytes);
          });
      remove_kept_image(victim->second);
      log(fmt::format("Removed the kept image {} ({}), to stay within --max-size.", victim->first,
                      format_size(victim->second.bytes)));
      images_.erase(victim);
    }
  }

  SessionPaths session_;
  const Retention& retention_;
  WallTime now_;
  const Housekeeping& housekeeping_;
  KeptImages images_;
  bool expired_any_ = false;
};

}  // namespace

void keep_house(const std::string& session_directory, const Retention& retention, WallTime now,
                const Housekeeping& housekeeping) {
  RetentionPass(session_directory, retention, now, housekeeping).run();
}

bool live_segment_outgrew(const std::string& session_directory, const Retention& retention,
                          WallTime now) {
  const std::vector<SegmentFile> files = list_segments(SessionPaths{session_directory}.current());
  if (files.empty() || files.back().stage != Stage::kLive) return false;
  // Its tables and its log take this much however little it holds.
  constexpr std::uint64_t kSmallestLiveSegment = 160 << 10;
  const SegmentFile& live = files.back();
  return live.bytes() > std::max(retention.max_size / 4, kSmallestLiveSegment) ||
         now - live.started > retention.max_age / 4;
}

void remove_unused_images(const std::string& session_directory, WallTime keep_since) {
  const SessionPaths session{session_directory};
  KeptImages images = list_kept_images(session);
  find_image_uses(session, images);
  for (const auto& [id, image] : images) {
    if (image.last_used == 0 && image.copied < keep_since) remove_kept_image(image);
  }
}

}  // namespace oprof
