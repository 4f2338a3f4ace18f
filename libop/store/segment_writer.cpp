#include "libop/store/segment_writer.h"

#include "libop/base/files.h"
#include "libop/store/catalog_codec.h"
#include "libop/store/readings_codec.h"
#include "libop/store/row_codec.h"
#include "libop/store/segment_reader.h"
#include "libop/store/slice_codec.h"
#include "libop/store/trace_codec.h"

namespace oprof {
namespace {

// What the slice's outline states: it also holds every count, and is never empty.
TimeRange range_holding_counts(const Slice& slice) {
  TimeRange range{slice.range.begin, std::max(slice.range.end, slice.range.begin + 1)};
  for (const Count& count : slice.counts) {
    const WallTime tick = round_down(count.time, kTick);
    if (tick + kTick <= range.begin) range.begin = tick;
    if (tick >= range.end) range.end = tick + 1;
  }
  return range;
}

}  // namespace

std::unique_ptr<SegmentWriter> SegmentWriter::live(const std::string& directory,
                                                   const Recording& recording, WallTime begin) {
  auto writer = std::make_unique<SegmentWriter>();
  writer->header_ = {.id = random_hex(kSegmentIdBytes), .recording = recording};
  writer->file_ = SegmentFile::named(directory, {begin, begin}, Stage::kLive, writer->header_.id);
  const std::string& path = writer->file_.path;
  try {
    const DraftFile draft(directory, "live");
    writer->start_draft(draft.path());
    writer->put_header();
    writer->database_->execute("COMMIT; PRAGMA journal_mode = WAL");
    writer->close();
    create_shared_file(path + "-wal");
    create_shared_file(path + "-shm");
    draft.publish(writer->file_);
    writer->open(path);
    writer->database_->execute(
        "PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 300000");
  } catch (const Error&) {
    writer->file_.remove();
    throw;
  }
  return writer;
}

std::unique_ptr<SegmentWriter> SegmentWriter::draft(const std::string& directory,
                                                    const Recording& recording,
                                                    const std::string& purpose,
                                                    std::string origin) {
  auto writer = std::make_unique<SegmentWriter>();
  writer->header_ = {
      .id = random_hex(kSegmentIdBytes), .recording = recording, .origin = std::move(origin)};
  writer->start_draft(writer->draft_.emplace(directory, purpose).path());
  return writer;
}

void SegmentWriter::append(const CatalogGrowth& growth, const Slice& slice, std::uint64_t commit,
                           bool durable, const TracePart* trace) {
  database_->execute(durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
  const SegmentExtent before = header_.extent;
  try {
    database_->execute("BEGIN IMMEDIATE");
    put_catalog(growth);
    append_counts(growth.events, slice, {commit, commit});
    if (trace != nullptr) append_trace(*trace);
    put_extent();
    database_->execute("COMMIT");
  } catch (...) {
    database_->roll_back();
    header_.extent = before;
    throw;
  }
  stored_ = growth.added_to(stored_);
  stored_events_ = growth.events;
  stored_images_ = growth.images;
}

void SegmentWriter::inherit_catalog(SegmentWriter& other) {
  database_->execute("BEGIN IMMEDIATE");
  header_.extent.catalog_parts = other.header_.extent.catalog_parts;
  for (std::uint64_t part = 1; part <= header_.extent.catalog_parts; ++part) {
    for (const ChunkKind kind :
         {ChunkKind::kEvents, ChunkKind::kImages, ChunkKind::kNames, ChunkKind::kStacks}) {
      chunks_->put(kind, part, other.chunks_->get(kind, part).bytes);
    }
  }
  put_extent();
  database_->execute("COMMIT");
  stored_ = other.stored_;
  stored_events_ = other.stored_events_;
  stored_images_ = other.stored_images_;
  symbol_starts_ = other.symbol_starts_;
}

void SegmentWriter::append_counts(const std::vector<Event>& events, const Slice& slice,
                                  CommitRange commits) {
  append_outline({.commits = commits,
                  .samples = samples_of(events, slice.counts),
                  .outline = {.range = range_holding_counts(slice),
                              .steps = slice.steps,
                              .events = slice.events,
                              .losses = slice.losses,
                              .notices = slice.notices,
                              .busy_time = slice.busy_time,
                              .idle_time = slice.idle_time}});
  const std::uint64_t id = header_.extent.slices;
  const PackedCounts counts = pack_counts(slice);
  chunks_->put(ChunkKind::kLeaves, id, counts.leaves);
  chunks_->put(ChunkKind::kCallers, id, counts.callers);
  chunks_->put(ChunkKind::kProcesses, id, pack_processes(slice.processes));
  append_readings({slice.memory, slice.tunables});
}

void SegmentWriter::append_outline(const SliceEntry& entry) {
  SegmentExtent& extent = header_.extent;
  const std::uint64_t id = ++extent.slices;
  extent.range = extent.range.spanning(entry.outline.range);
  extent.commits = extent.commits.spanning(entry.commits);
  chunks_->put(ChunkKind::kOutline, id, pack_row(entry, outline_fields));
  chunks_->put(ChunkKind::kFacts, id, pack_facts(entry.outline));
}

void SegmentWriter::append_readings(const MachineReadings& readings) {
  if (readings.empty()) return;
  chunks_->put(ChunkKind::kReadings, ++header_.extent.reading_parts, pack_readings(readings));
}

void SegmentWriter::append_trace(const TracePart& part) {
  SegmentExtent& extent = header_.extent;
  chunks_->put(ChunkKind::kTracePart, ++extent.trace_parts,
               pack_trace_part(part, extent.trace_blocks + 1));
  for (const TraceBlock& block : part.blocks) {
    chunks_->put(ChunkKind::kTraceBlock, ++extent.trace_blocks, block.packed);
  }
}

void SegmentWriter::set_summary(const Slice& summary) {
  chunks_->put(ChunkKind::kLeaves, 0, pack_counts(summary).leaves);
  header_.extent.has_summary = true;
}

SegmentFile SegmentWriter::publish(const Catalog& catalog, Stage stage,
                                   std::vector<std::string> replaced) {
  put_catalog(CatalogGrowth::of(catalog));
  header_.replaces = std::move(replaced);
  put_header();
  database_->execute("COMMIT");
  close();
  file_ = SegmentFile::named(parent_directory(draft_->path()), range(), stage, header_.id);
  draft_->publish(file_);
  draft_.reset();
  return file_;
}

void SegmentWriter::open(const std::string& path) {
  chunks_.emplace(database_.emplace(path, Database::Access::kWrite));
}

void SegmentWriter::start_draft(const std::string& path) {
  database_.emplace(path, Database::Access::kWrite);
  // A draft is thrown away on any failure, and synced when it is published.
  database_->execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  ChunkTable::create(*database_);
  chunks_.emplace(*database_);
  database_->execute("BEGIN");
}

void SegmentWriter::close() {
  chunks_.reset();
  database_.reset();
}

void SegmentWriter::put_header() {
  chunks_->put(ChunkKind::kHeader, 0, pack_row(header_, header_fields));
  chunks_->put(ChunkKind::kReplaces, 0, pack_rows<std::string>(header_.replaces, text_field));
  put_extent();
}

void SegmentWriter::put_extent() {
  chunks_->put(ChunkKind::kExtent, 0, pack_row(header_.extent, extent_fields));
}

void SegmentWriter::put_catalog(const CatalogGrowth& growth) {
  symbol_starts_.resize(stored_.symbols);  // A commit that failed has left its own.
  for (const Symbol& symbol : growth.symbols) symbol_starts_.push_back(symbol.start);
  const std::pair<ChunkKind, std::string> parts[] = {
      {ChunkKind::kEvents, pack_changes(growth.events, stored_events_, event_fields)},
      {ChunkKind::kImages, pack_changes(growth.images, stored_images_, image_fields)},
      {ChunkKind::kNames, pack_names(growth, symbol_starts_)},
      {ChunkKind::kStacks, pack_stacks(growth, stored_)}};
  if (std::ranges::all_of(parts, [](const auto& part) { return part.second.empty(); })) return;
  const std::uint64_t index = ++header_.extent.catalog_parts;
  for (const auto& [kind, packed] : parts) chunks_->put(kind, index, packed);
}

void seal_segment(const SegmentFile& live) {
  const std::string directory = parent_directory(live.path);
  const SegmentHeader header = SegmentReader(live).header();
  if (!header.extent.range.empty()) {
    const Database database(live.path, Database::Access::kWrite);
    const DraftFile draft(directory, "seal");
    database.execute("PRAGMA synchronous = OFF");
    Statement(database, "VACUUM INTO ?").with(draft.path()).step();
    const Stage stage = header.recording.expires ? Stage::kFine : Stage::kKept;
    draft.publish(SegmentFile::named(directory, header.extent.range, stage, live.id));
  }
  live.remove();
}

}  // namespace oprof
