#include "libop/store/segment_reader.h"

#include <algorithm>
#include <optional>

#include "libop/store/catalog_codec.h"
#include "libop/store/readings_codec.h"
#include "libop/store/segment_format.h"
#include "libop/store/slice_codec.h"
#include "libop/store/trace_codec.h"

namespace oprof {
namespace {

bool is_hex(const std::string& text) {
  return text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// Keeps every later sum of two times from overflowing.
void check_range(TimeRange range) {
  if (!TimeRange{0, WallTime{1} << 62}.contains(range) || range.end < range.begin) {
    throw BadChunk("a time is out of range");
  }
}

}  // namespace

template <typename Decode>
auto SegmentReader::decoding(Decode decode) const {
  try {
    return decode();
  } catch (const NewerChunk& newer) {
    throw newer_segment(file_.path, newer.what());
  } catch (const BadChunk& bad) {
    throw damaged_segment(file_.path, bad.what());
  }
}

SegmentReader::SegmentReader(SegmentFile file)
    : file_(std::move(file)), database_(file_.path, Database::Access::kRead) {
  database_.execute("BEGIN");
  format_ = format_of(database_) == 1 ? open_format_1(database_) : open_format_2(database_);
  decoding([&] {
    header_ = format_->header();
    check_range(header_.extent.range);
  });
  if (header_.id.empty()) header_.id = file_.id;
}

SegmentReader::~SegmentReader() = default;

std::vector<Event> SegmentReader::events() const {
  return decoding([&] {
    std::vector<Event> events = format_->events(header_.extent);
    for (Event& event : events) {
      if (event.kind > kLastEventKind || event.measure.unit > kLastUnit) {
        throw NewerChunk("it has an unknown kind of event");
      }
      // A row that states no measure has been left with a timer's.
      if (event.measure == Event{}.measure) event.measure = Measure::of(event.kind);
    }
    return events;
  });
}

std::vector<Image> SegmentReader::images() const {
  return decoding([&] {
    std::vector<Image> images = format_->images(header_.extent);
    for (const Image& image : images) {
      // Both ids become parts of paths.
      if (!is_hex(image.content_id) || !is_hex(image.build_id)) throw BadChunk("a bad image");
      if (image.kind > ImageKind::kOpaque) throw NewerChunk("it has an unknown kind of image");
    }
    if (images.empty()) images.push_back(Catalog{}.images.front());
    return images;
  });
}

Catalog SegmentReader::catalog(bool stacks) const {
  Catalog catalog{.events = events(), .images = images()};
  decoding([&] {
    for (std::uint64_t part = 1; part <= header_.extent.catalog_parts; ++part) {
      unpack_names(format_->chunk(ChunkKind::kNames, part).packed(), catalog);
      if (stacks) unpack_stacks(format_->chunk(ChunkKind::kStacks, part).packed(), catalog);
    }
  });
  return catalog;
}

std::vector<SliceEntry> SegmentReader::slices(TimeRange overlapping) const {
  std::vector<SliceEntry> entries;
  decoding([&] {
    for (std::uint64_t id = 1; id <= header_.extent.slices; ++id) {
      SliceEntry entry = format_->outline(id);
      check_range(entry.outline.range);
      if (entry.outline.range.empty()) throw BadChunk("a slice covers no time");
      if (!entry.outline.range.overlaps(overlapping)) continue;
      entry.id = id;
      unpack_facts(format_->chunk(ChunkKind::kFacts, id).packed(), entry.outline);
      entries.push_back(std::move(entry));
    }
  });
  return entries;
}

void SegmentReader::read_counts(const SliceEntry& entry, const Catalog& catalog, bool stacks,
                                Slice& into) const {
  decoding([&] {
    const StoredChunk callers =
        stacks ? format_->chunk(ChunkKind::kCallers, entry.id) : StoredChunk{};
    unpack_counts(format_->chunk(ChunkKind::kLeaves, entry.id).packed(), callers.packed(), catalog,
                  into);
    // Format 1 has no other guard against a row that damage has hidden.
    if (samples_of(catalog.events, into.counts) != entry.samples) {
      throw BadChunk("its samples do not add up");
    }
  });
}

bool SegmentReader::read_summary(const Catalog& catalog, Slice& into) const {
  if (!header_.extent.has_summary) return false;
  try {
    decoding(
        [&] { unpack_counts(format_->chunk(ChunkKind::kLeaves, 0).packed(), {}, catalog, into); });
  } catch (const UnreadableSegment&) {
    return false;  // The slices say the same.
  }
  return true;
}

std::vector<Process> SegmentReader::processes(const SliceEntry& entry) const {
  return decoding(
      [&] { return unpack_processes(format_->chunk(ChunkKind::kProcesses, entry.id).packed()); });
}

std::vector<TracePart> SegmentReader::trace_parts(const Catalog& catalog) const {
  std::vector<TracePart> parts;
  decoding([&] {
    for (std::uint64_t id = 1; id <= header_.extent.trace_parts; ++id) {
      parts.push_back(
          unpack_trace_part(format_->chunk(ChunkKind::kTracePart, id).packed(), catalog));
    }
  });
  return parts;
}

void SegmentReader::check_trace_block(const TraceBlock& block) const {
  decoding([&] { format_->chunk(ChunkKind::kTraceBlock, block.id); });
}

std::unique_ptr<TraceBlockCursor> SegmentReader::open_trace_block(const TracePart& part,
                                                                  const TraceBlock& block,
                                                                  const Catalog& catalog) const {
  return decoding([&] {
    return std::make_unique<TraceBlockCursor>(
        format_->chunk(ChunkKind::kTraceBlock, block.id).packed(), catalog, part.tasks.size());
  });
}

bool SegmentReader::next_in_trace(TraceBlockCursor& cursor, TraceEvent& event) const {
  return decoding([&] { return cursor.next(event); });
}

MachineReadings SegmentReader::readings() const {
  MachineReadings readings;
  decoding([&] {
    for (std::uint64_t part = 1; part <= header_.extent.reading_parts; ++part) {
      readings.append(unpack_readings(format_->chunk(ChunkKind::kReadings, part).packed()));
    }
  });
  return readings;
}

void refuse_newer_segments(const std::string& directory) {
  const std::vector<SegmentFile> files = list_segments(directory);
  // Whatever a newer version wrote, it wrote last.
  for (const SegmentFile& file : std::span(files).last(std::min<std::size_t>(files.size(), 8))) {
    std::optional<Database> database;
    try {
      database.emplace(file.path, Database::Access::kRead);
      if (database->integer("PRAGMA application_id") != kApplicationId ||
          database->integer("PRAGMA user_version") <= kFormatVersion) {
        continue;
      }
    } catch (const Error&) {
      continue;  // Damage must not stop new samples from being recorded. Readers report it.
    }
    format_of(*database);
  }
}

}  // namespace oprof
