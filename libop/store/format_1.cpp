// Format 1 has a table for each kind of row, and checksums only inside its chunks. Those have the
// first columns of today's, and do not say how many.

#include <map>

#include "libop/store/segment_format.h"

namespace oprof {
namespace {

struct Format1Chunk {
  const char* select;
  std::size_t columns;
};

Format1Chunk format_1_chunk(ChunkKind kind) {
  switch (kind) {
    case ChunkKind::kFacts:
      return {"SELECT facts FROM slices WHERE id = ?", 3};
    case ChunkKind::kLeaves:
      return {"SELECT leaves FROM counts WHERE slice = ?", 17};
    case ChunkKind::kCallers:
      return {"SELECT callers FROM counts WHERE slice = ?", 1};
    case ChunkKind::kProcesses:
      return {"SELECT processes FROM counts WHERE slice = ?", 7};
    case ChunkKind::kNames:
      return {"SELECT names FROM catalog WHERE id = ?", 12};
    case ChunkKind::kStacks:
      return {"SELECT stacks FROM catalog WHERE id = ?", 2};
    default:
      throw BadChunk("format 1 has no such chunk");
  }
}

class Format1 : public SegmentFormat {
 public:
  explicit Format1(const Database& database)
      : database_(database),
        outline_(database,
                 "SELECT begin_time, end_time, samples, busy_time, idle_time FROM slices "
                 "WHERE id = ?") {}

  SegmentHeader header() override {
    const std::vector<Recording> recordings = table<Recording>("recording", recording_fields);
    if (recordings.empty()) throw BadChunk("it does not say what was recorded");
    SegmentHeader header{.recording = recordings.front()};
    for (Statement select(database_, "SELECT segment FROM replaces"); select.step();) {
      select.read(header.replaces.emplace_back());
    }
    SegmentExtent& extent = header.extent;
    Statement select(database_,
                     "SELECT min(begin_time), max(end_time), max(id), (SELECT max(id) FROM "
                     "catalog), EXISTS(SELECT 1 FROM counts WHERE slice = 0) FROM slices");
    select.step();
    select.read(extent.range.begin, extent.range.end, extent.slices, extent.catalog_parts,
                extent.has_summary);
    return header;
  }

  std::vector<Event> events(const SegmentExtent&) override {
    return table<Event>("events", event_fields);
  }

  std::vector<Image> images(const SegmentExtent&) override {
    return table<Image>("images", image_fields);
  }

  SliceEntry outline(std::uint64_t slice) override {
    if (!outline_.with(slice).step()) throw BadChunk("a slice is missing");
    SliceEntry entry;
    Slice& outline = entry.outline;
    outline_.read(outline.range.begin, outline.range.end, entry.samples, outline.busy_time,
                  outline.idle_time);
    return entry;
  }

  StoredChunk chunk(ChunkKind kind, std::uint64_t index) override {
    const Format1Chunk form = format_1_chunk(kind);
    Statement& select = selects_.try_emplace(kind, database_, form.select).first->second;
    StoredChunk chunk{.implied_columns = form.columns};
    if (select.with(index).step()) {
      select.read(chunk.bytes);
    } else if (kind == ChunkKind::kNames || kind == ChunkKind::kStacks) {
      throw BadChunk("a part of its names is missing");
    }
    return chunk;
  }

 private:
  // Fields that the table has no column for keep their defaults.
  template <typename Row, typename FieldsOf>
  std::vector<Row> table(const std::string& name, FieldsOf fields_of) {
    std::vector<Row> rows;
    for (Statement select(database_, "SELECT * FROM " + name + " ORDER BY 1"); select.step();) {
      std::size_t id = 0;
      std::apply([&](auto&... field) { select.read(id, field...); },
                 fields_of(rows.emplace_back()));
      if (id != rows.size() - 1) throw BadChunk(name + " lacks a row");
    }
    return rows;
  }

  const Database& database_;
  Statement outline_;
  std::map<ChunkKind, Statement> selects_;
};

}  // namespace

std::unique_ptr<SegmentFormat> open_format_1(const Database& database) {
  return std::make_unique<Format1>(database);
}

}  // namespace oprof
