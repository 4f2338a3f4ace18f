#include "libop/store/day_summary.h"

#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <set>

#include "libop/base/files.h"
#include "libop/model/catalog_builder.h"
#include "libop/model/count_copier.h"
#include "libop/store/segment_writer.h"

namespace oprof {
namespace {

constexpr std::size_t kMostSummaryRows = 500'000;  // It bounds the daemon's memory.

class SummaryMaker {
 public:
  explicit SummaryMaker(const SegmentReader& first)
      : directory_(parent_directory(first.file().path)), recording_(first.recording()) {
    for (const Event& event : events_ = first.events()) names_.event(event);
  }

  [[nodiscard]] bool takes(const SegmentReader& segment) const {
    return segment.recording() == recording_ && segment.events() == events_ &&
           sum_.counts.size() + 4 * names_.catalog().symbols.size() < kMostSummaryRows;
  }

  // All or nothing.
  void add(const SegmentReader& segment) {
    const Catalog catalog = segment.catalog(false);
    const std::vector<SliceEntry> entries = segment.slices();
    Slice counts;
    if (!segment.read_summary(catalog, counts)) return;
    CountCopier copier(catalog, names_, table_, {});
    copier.use_tasks(counts.tasks);
    copier.add_all(counts.counts);
    for (const SliceEntry& entry : entries) add_outline(entry);
    part_ids_.push_back(segment.file().id);
  }

  void publish() {
    if (part_ids_.size() < 2) return;
    const auto writer = SegmentWriter::draft(directory_, recording_, "summary");
    for (const SliceEntry& entry : outlines_) writer->append_outline(entry);
    writer->set_summary(sum_);
    writer->publish(names_.catalog(), Stage::kSummary, part_ids_);
  }

 private:
  // A minute with losses stays apart, since reports say when those were.
  void add_outline(const SliceEntry& entry) {
    const Slice& next = entry.outline;
    if (outlines_.empty() || outlines_.back().outline.range.end != next.range.begin ||
        !outlines_.back().outline.losses.empty() || !next.losses.empty() ||
        outlines_.back().outline.events != next.events) {
      return outlines_.push_back(entry);
    }
    SliceEntry& last = outlines_.back();
    last.commits = last.commits.spanning(entry.commits);
    last.samples += entry.samples;
    Slice& joined = last.outline;
    joined.range.end = next.range.end;
    joined.steps = {round_down(joined.range.begin, kTick)};
    joined.busy_time += next.busy_time;
    joined.idle_time += next.idle_time;
    for (const std::string& notice : next.notices) add_notice(joined.notices, notice);
  }

  std::string directory_;
  Recording recording_;
  std::vector<Event> events_;
  std::vector<std::string> part_ids_;
  std::vector<SliceEntry> outlines_;
  CatalogBuilder names_;
  Slice sum_;
  CountTable table_{sum_.tasks, sum_.counts};
};

std::optional<ListedSegment> try_to_list(const SegmentFile& summary) {
  try {
    return ListedSegment(summary);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Whoever owns the segments decides how far they are trusted.
bool have_one_owner(const std::string& path, const std::string& other) {
  struct stat first {};
  struct stat second {};
  return ::stat(path.c_str(), &first) == 0 && ::stat(other.c_str(), &second) == 0 &&
         first.st_uid == second.st_uid;
}

}  // namespace

void summarize_segments(const std::vector<SegmentFile>& coarse,
                        const std::function<bool()>& should_stop) {
  std::optional<SummaryMaker> maker;
  for (const SegmentFile& file : coarse) {
    if (should_stop && should_stop()) return;
    try {
      const SegmentReader segment(file);
      if (maker && !maker->takes(segment)) {
        maker->publish();
        maker.reset();
      }
      if (!maker) maker.emplace(segment);
      maker->add(segment);
    } catch (const UnreadableSegment&) {
      continue;  // Reports tell of it.
    }
  }
  if (maker) maker->publish();
}

void remove_stale_summaries(const std::string& directory) {
  const std::vector<SegmentFile> summaries = list_summaries(directory);
  if (summaries.empty()) return;
  std::set<std::string> present;
  for (const SegmentFile& file : list_segments(directory)) present.insert(file.id);
  for (const SegmentFile& file : summaries) {
    const std::optional<ListedSegment> summary = try_to_list(file);
    const auto is_present = [&](const std::string& id) { return present.contains(id); };
    if (!summary || !std::ranges::all_of(summary->header().replaces, is_present)) file.remove();
  }
}

std::map<const ListedSegment*, DaySummary> find_summaries(const std::vector<ListedSegment>& list) {
  std::map<std::string, std::map<std::string, const ListedSegment*>> unclaimed;  // Directory, id.
  for (const ListedSegment& segment : list) {
    const SegmentFile& file = segment.file();
    if (file.stage == Stage::kCoarse) unclaimed[parent_directory(file.path)][file.id] = &segment;
  }
  std::map<const ListedSegment*, DaySummary> found;
  for (auto& [directory, by_id] : unclaimed) {
    TimeRange listed;
    for (const auto& [id, segment] : by_id) listed = listed.spanning(segment->file().range);
    for (const SegmentFile& file : list_summaries(directory)) {
      std::optional<ListedSegment> summary =
          listed.contains(file.range) ? try_to_list(file) : std::nullopt;
      if (!summary) continue;
      std::vector<const ListedSegment*> parts;
      for (const std::string& id : summary->header().replaces) {
        if (const auto part = by_id.extract(id)) parts.push_back(part.mapped());
      }
      std::ranges::sort(parts);
      if (!parts.empty() && parts.size() == summary->header().replaces.size() &&
          have_one_owner(file.path, parts[0]->file().path)) {
        const ListedSegment* first = parts[0];
        found.emplace(first, DaySummary{std::move(*summary), std::move(parts)});
      }
    }
  }
  return found;
}

}  // namespace oprof
