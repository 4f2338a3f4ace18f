#include "libop/query/overlaps.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/files.h"
#include "libop/model/steps.h"

namespace oprof {
namespace {

std::vector<TimeRange> without(const std::vector<TimeRange>& ranges, TimeRange hole) {
  std::vector<TimeRange> rest;
  for (const TimeRange range : ranges) {
    for (const TimeRange side : {TimeRange{0, hole.begin}, {hole.end, TimeRange::always().end}}) {
      if (range.overlaps(side)) rest.push_back(range.within(side));
    }
  }
  return rest;
}

bool overlaps_any(const std::vector<TimeRange>& ranges, TimeRange time) {
  return std::ranges::any_of(ranges, [&](TimeRange range) { return range.overlaps(time); });
}

std::string key_of_count(const Count& count, const Slice& slice, const Catalog& catalog) {
  const Event& event = catalog.events[count.event];
  const Task& task = slice.tasks[count.task];
  const Image& application = catalog.images[task.application];
  const Image& code = catalog.image_at(count.leaf);
  std::string key =
      fmt::format("{}\n{} {} {} {} {} {} {}\n{}\n{}\n{} {}\n{} {}", event.name, event.count,
                  event.frequency_hz, event.unit_mask, count.cpu, task.pid, task.tid,
                  task.process_start, catalog.strings[task.comm], catalog.strings[task.cgroup],
                  application.content_id, application.path, code.content_id, code.path);
  for (const Label& label : catalog.labels[count.label])
    key += fmt::format("\n{}={}", label.key, label.text);
  return key;
}

// A stretch of a segment, as far as it says which samples it holds.
struct Holding {
  const ListedSegment* segment = nullptr;
  TimeRange range;
  CommitRange commits;

  static Holding whole(const ListedSegment& segment) {
    return {&segment, segment.header().extent.range, segment.header().extent.commits};
  }
  // For two of one recording.
  [[nodiscard]] bool shares_samples_with(const Holding& other) const {
    if (segment == other.segment || !range.overlaps(other.range)) return false;
    if (commits.known() && other.commits.known()) return commits.overlaps(other.commits);
    // Side by side, a time stands twice only where the clock was stepped back.
    return range == other.range || origin_of(*segment) != origin_of(*other.segment);
  }
};

// Holdings, found by time.
template <typename Value>
class ByTime {
 public:
  void add(const Holding& holding, Value value) {
    longest_ = std::max(longest_, holding.range.length());
    entries_.emplace(holding.range.begin, std::pair(holding, std::move(value)));
  }
  template <typename Visit>
  void each_sharing(const Holding& holding, Visit visit) const {
    for (auto at = entries_.upper_bound(holding.range.begin - longest_);
         at != entries_.end() && at->first < holding.range.end; ++at) {
      const auto& [other, value] = at->second;
      if (other.shares_samples_with(holding)) visit(other, value);
    }
  }

 private:
  std::multimap<WallTime, std::pair<Holding, Value>> entries_;
  Nanoseconds longest_ = 0;
};

struct Contender {
  const ListedSegment* segment = nullptr;
  std::vector<SliceEntry> entries;

  [[nodiscard]] Holding holding(const SliceEntry& entry) const {
    return {segment, entry.outline.range, entry.commits};
  }
  [[nodiscard]] bool coarse() const { return !entries.front().outline.steps.empty(); }
  [[nodiscard]] bool narrowed() const { return !segment->recording().selection.empty(); }
  // A step cannot be split, so coarse segments choose first, and the longest of them.
  [[nodiscard]] auto rank() const {
    return std::tuple(!coarse(), narrowed(),
                      coarse() ? -segment->header().extent.range.length() : 0);
  }
};

std::vector<TimeRange> steps_of(const Slice& outline) {
  std::vector<TimeRange> steps;
  steps.reserve(outline.steps.size());
  for (const WallTime start : outline.steps) {
    steps.push_back(step_at(outline, start).within(outline.range));
  }
  return steps;
}

Error inseparable(const ListedSegment& one, const ListedSegment& other, std::string_view how) {
  return Error(fmt::format("{} and {} hold some of the same samples, {}; they would be counted "
                           "twice",
                           one.file().path, other.file().path, how),
               "read them one at a time");
}

// Those of one recording's segments that may share samples with another.
std::vector<const ListedSegment*> sharing(const std::vector<const ListedSegment*>& recording) {
  ByTime<bool> seen;
  std::set<const ListedSegment*> found;
  for (const ListedSegment* segment : recording) {
    const WallTime began = segment->recording().began;
    const WallTime first_began = recording.front()->recording().began;
    if (began != first_began && began != 0 && first_began != 0) {
      throw inseparable(*recording.front(), *segment, "imported with different times");
    }
    const Holding whole = Holding::whole(*segment);
    seen.each_sharing(whole, [&](const Holding& other, bool) {
      found.insert({segment, other.segment});
    });
    seen.add(whole, true);
  }
  return {found.begin(), found.end()};
}

}  // namespace

void Repeats::add(TimeRange time, std::shared_ptr<const Keys> only) {
  parts_.push_back({time, std::move(only)});
}

std::vector<TimeRange> Repeats::new_time(const Slice& outline) const {
  std::vector<TimeRange> rest = {outline.range};
  for (const Part& part : parts_) rest = without(rest, part.time);
  return rest;
}

std::vector<TimeRange> Repeats::open_time(const Slice& outline) const {
  std::vector<TimeRange> rest = {outline.range};
  for (const Part& part : parts_) {
    if (!part.only) rest = without(rest, part.time);
  }
  return rest;
}

void Repeats::remove_from(Slice& slice, const Slice& outline, const Catalog& catalog) const {
  if (empty()) return;
  const std::vector<TimeRange> open = open_time(outline);
  std::erase_if(slice.counts, [&](const Count& count) {
    const TimeRange step = step_at(outline, count.time);
    return !overlaps_any(open, step) || std::ranges::any_of(parts_, [&](const Part& part) {
      return part.only && part.time.overlaps(step) &&
             part.only->contains(key_of_count(count, slice, catalog));
    });
  });
}

// A specification takes or leaves all counts with one key. So an archive that has a key in a slice
// has every count with it, whatever words it was chosen by.
Repeats::Keys Repeats::keys_of(const Slice& slice, const Catalog& catalog) {
  Keys keys;
  for (const Count& count : slice.counts) keys.insert(key_of_count(count, slice, catalog));
  return keys;
}

Overlaps::Overlaps(Segments& segments) {
  // The common case, a plain copy of a file, needs no reading.
  std::map<std::string, SegmentExtent> first_with_id;
  std::erase_if(segments.list, [&](const ListedSegment& segment) {
    const SegmentHeader& header = segment.header();
    const auto [first, is_new] =
        first_with_id.try_emplace(header.id + header.recording.id, header.extent);
    return !is_new && first->second == header.extent;
  });
  std::map<std::string, std::vector<const ListedSegment*>> recordings;
  for (const ListedSegment& segment : segments.list) {
    recordings[segment.recording().id].push_back(&segment);
  }
  for (const auto& [id, recording] : recordings) resolve(segments, sharing(recording));
}

const Repeats& Overlaps::of(const ListedSegment& segment, const SliceEntry& entry) const {
  static const Repeats none;
  const auto slices = repeats_.find(segment.file().path);
  if (slices == repeats_.end()) return none;
  const auto found = slices->second.find(entry.id);
  return found == slices->second.end() ? none : found->second;
}

void Overlaps::resolve(Segments& segments, const std::vector<const ListedSegment*>& group) {
  std::vector<Contender> contenders;
  ByTime<bool> whole_and_fine;
  for (const ListedSegment* segment : group) {
    Contender contender{segment};
    segments.read(*segment,
                  [&](const SegmentReader& reader) { contender.entries = reader.slices(); });
    if (contender.entries.empty()) continue;
    if (!contender.coarse() && !contender.narrowed()) {
      for (const SliceEntry& entry : contender.entries) {
        whole_and_fine.add(contender.holding(entry), true);
      }
    }
    contenders.push_back(std::move(contender));
  }
  std::ranges::stable_sort(contenders, {}, &Contender::rank);

  ByTime<std::shared_ptr<const Repeats::Keys>> given;
  const auto settle = [&](const Contender& contender, const SliceEntry& entry) -> Repeats& {
    const Holding holding = contender.holding(entry);
    const std::vector<TimeRange> steps = steps_of(entry.outline);
    Repeats& repeats = repeats_[contender.segment->file().path][entry.id];
    // A step that can be had at full resolution is left to those who have it.
    Repeats finer;
    if (contender.coarse()) {
      whole_and_fine.each_sharing(holding, [&](const Holding& it, bool) { finer.add(it.range); });
    }
    const std::vector<TimeRange> only_coarse = finer.new_time(entry.outline);
    for (const TimeRange step : steps) {
      if (!overlaps_any(only_coarse, step)) repeats.add(step);
    }
    const ListedSegment* rival = nullptr;
    given.each_sharing(holding, [&](const Holding& other, const auto& only) {
      repeats.add(other.range, only);
      rival = other.segment;
    });
    const std::vector<TimeRange> rest = repeats.new_time(entry.outline);
    for (const TimeRange step : steps) {
      const bool whole = std::ranges::any_of(rest, [&](TimeRange it) { return it.contains(step); });
      if (rival != nullptr && step.length() > kTick && !whole && overlaps_any(rest, step)) {
        throw inseparable(*rival, *contender.segment, "made coarser in different ways");
      }
    }
    return repeats;
  };

  for (const Contender& contender : contenders) {
    segments.read(*contender.segment, [&](const SegmentReader& reader) {
      const Catalog catalog = contender.narrowed() ? reader.catalog(false) : Catalog{};
      Slice slice;
      for (const SliceEntry& entry : contender.entries) {
        Repeats& repeats = settle(contender, entry);
        std::shared_ptr<const Repeats::Keys> keys;
        if (contender.narrowed()) {
          reader.read_counts(entry, catalog, false, slice);
          repeats.remove_from(slice, entry.outline, catalog);
          if (slice.counts.empty() && repeats.new_time(entry.outline).empty()) {
            repeats.add(entry.outline.range);
          }
          keys = std::make_shared<const Repeats::Keys>(Repeats::keys_of(slice, catalog));
        }
        for (const TimeRange time : repeats.open_time(entry.outline)) {
          given.add({contender.segment, time, entry.commits}, keys);
        }
      }
    });
  }
}

std::string origin_of(const ListedSegment& segment) {
  const SegmentFile& file = segment.file();
  if (!segment.header().origin.empty()) return segment.header().origin;
  return file.was_renamed() ? file.path : parent_directory(file.path);
}

}  // namespace oprof
