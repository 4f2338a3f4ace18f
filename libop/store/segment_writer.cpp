#include "libop/store/segment_writer.h"

#include "libop/base/files.h"
#include "libop/store/schema.h"
#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

template <typename... Fields>
void put_row(const Database& database, const std::string& table, std::size_t id,
             const std::tuple<Fields...>& fields) {
  std::string sql = "INSERT OR REPLACE INTO " + table + " VALUES(?";
  for (std::size_t i = 0; i < sizeof...(Fields); ++i) sql += ",?";
  Statement insert(database, sql + ")");
  std::apply([&](const auto&... field) { insert.with(id, field...).step(); }, fields);
}

template <typename Row, typename FieldsOf>
void put_changed_rows(const Database& database, const std::string& table,
                      const std::vector<Row>& rows, const std::vector<Row>& stored,
                      FieldsOf fields_of) {
  for (std::size_t id = 0; id < rows.size(); ++id) {
    if (id >= stored.size() || rows[id] != stored[id]) {
      put_row(database, table, id, fields_of(rows[id]));
    }
  }
}

void start_tables(const Database& database, const Recording& recording) {
  // A draft is thrown away on any failure, and synced when it is published.
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  create_schema(database);
  put_row(database, "recording", 0, recording_fields(recording));
}

// What the slice's row states: it also holds every count, and is never empty.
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
  writer->file_ = SegmentFile::named(directory, {begin, begin}, Stage::kLive, random_hex(6));
  const std::string& path = writer->file_.path;
  try {
    const DraftFile draft(directory, "live");
    {
      const Database database(draft.path(), Database::Access::kWrite);
      start_tables(database, recording);
      database.execute("PRAGMA journal_mode = WAL");
    }
    create_shared_file(path + "-wal");
    create_shared_file(path + "-shm");
    draft.publish(writer->file_);
    writer->database_.emplace(path, Database::Access::kWrite);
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
                                                    const std::string& purpose) {
  auto writer = std::make_unique<SegmentWriter>();
  writer->draft_.emplace(directory, purpose);
  writer->database_.emplace(writer->draft_->path(), Database::Access::kWrite);
  start_tables(*writer->database_, recording);
  writer->database_->execute("BEGIN");
  return writer;
}

void SegmentWriter::append(const CatalogGrowth& growth, const Slice& slice, bool durable) {
  database_->execute(durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
  try {
    database_->execute("BEGIN IMMEDIATE");
    insert_catalog(growth);
    append_counts(growth.events, slice);
    database_->execute("COMMIT");
  } catch (...) {
    database_->roll_back();
    throw;
  }
  stored_ = growth.added_to(stored_);
  stored_events_ = growth.events;
  stored_images_ = growth.images;
}

void SegmentWriter::inherit_catalog(const SegmentWriter& other) {
  database_->execute("BEGIN IMMEDIATE");
  insert_catalog({.events = other.stored_events_, .images = other.stored_images_});
  Statement select(*other.database_, "SELECT names, stacks FROM catalog ORDER BY id");
  for (Bytes names, stacks; select.step(); insert_chunks(names, stacks)) select.read(names, stacks);
  database_->execute("COMMIT");
  stored_ = other.stored_;
  symbol_starts_ = other.symbol_starts_;
}

void SegmentWriter::append_counts(const std::vector<Event>& events, const Slice& slice) {
  std::uint64_t samples = 0;
  for (const Count& count : slice.counts) {
    if (!events.at(count.event).measures_waiting()) samples += count.samples;
  }
  const TimeRange range = range_holding_counts(slice);
  Statement(*database_, "INSERT INTO slices VALUES(NULL,?,?,?,?,?,?)")
      .with(range.begin, range.end, samples, slice.busy_time, slice.idle_time,
            bytes_of(pack_facts(slice)))
      .step();
  insert_counts(database_->integer("SELECT last_insert_rowid()"), slice);
  range_ = range_.spanning(range);
}

void SegmentWriter::set_summary(const Slice& summary) { insert_counts(0, summary); }

SegmentFile SegmentWriter::publish(const Catalog& catalog, Stage stage,
                                   const std::vector<std::string>& replaced) {
  insert_catalog(CatalogGrowth::of(catalog));
  for (const std::string& id : replaced) {
    Statement(*database_, "INSERT INTO replaces VALUES(?)").with(id).step();
  }
  database_->execute("COMMIT");
  database_.reset();
  file_ = SegmentFile::named(parent_directory(draft_->path()), range_, stage, random_hex(6));
  draft_->publish(file_);
  draft_.reset();
  return file_;
}

void SegmentWriter::insert_catalog(const CatalogGrowth& growth) {
  put_changed_rows(*database_, "events", growth.events, stored_events_,
                   [](const Event& event) { return event_fields(event); });
  put_changed_rows(*database_, "images", growth.images, stored_images_,
                   [](const Image& image) { return image_fields(image); });
  symbol_starts_.resize(stored_.symbols);  // A commit that failed has left its own.
  for (const Symbol& symbol : growth.symbols) symbol_starts_.push_back(symbol.start);
  insert_chunks(bytes_of(pack_names(growth, symbol_starts_)),
                bytes_of(pack_stacks(growth, stored_)));
}

void SegmentWriter::insert_chunks(Bytes names, Bytes stacks) {
  if (names.empty() && stacks.empty()) return;
  Statement(*database_, "INSERT INTO catalog VALUES(NULL,?,?)").with(names, stacks).step();
}

void SegmentWriter::insert_counts(std::int64_t slice_id, const Slice& slice) {
  if (slice.counts.empty() && slice.processes.empty()) return;
  const PackedCounts counts = pack_counts(slice);
  Statement(*database_, "INSERT INTO counts VALUES(?,?,?,?)")
      .with(slice_id, bytes_of(counts.leaves), bytes_of(counts.callers),
            bytes_of(pack_processes(slice.processes)))
      .step();
}

void seal_segment(const SegmentFile& live) {
  const std::string directory = parent_directory(live.path);
  {
    const Database database(live.path, Database::Access::kWrite);
    check_format(database);
    const TimeRange range{database.integer("SELECT min(begin_time) FROM slices"),
                          database.integer("SELECT max(end_time) FROM slices")};
    if (!range.empty()) {
      const bool expires = database.integer("SELECT expires FROM recording") != 0;
      const DraftFile draft(directory, "seal");
      database.execute("PRAGMA synchronous = OFF");
      Statement(database, "VACUUM INTO ?").with(draft.path()).step();
      draft.publish(
          SegmentFile::named(directory, range, expires ? Stage::kFine : Stage::kKept, live.id));
    }
  }
  live.remove();
}

}  // namespace oprof
