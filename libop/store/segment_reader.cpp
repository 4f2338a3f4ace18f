#include "libop/store/segment_reader.h"

#include <sys/resource.h>

#include <algorithm>
#include <optional>
#include <set>

#include "libop/base/files.h"
#include "libop/store/catalog_codec.h"
#include "libop/store/chunk.h"
#include "libop/store/schema.h"
#include "libop/store/slice_codec.h"

namespace oprof {
namespace {

template <typename Row, typename FieldsOf>
std::vector<Row> read_table(const Database& database, const std::string& table,
                            FieldsOf fields_of) {
  std::vector<Row> rows;
  for (Statement select(database, "SELECT * FROM " + table + " ORDER BY 1"); select.step();) {
    std::size_t id = 0;
    std::apply([&](auto&... field) { select.read(id, field...); }, fields_of(rows.emplace_back()));
    if (id != rows.size() - 1) throw damaged_segment(database.path(), table + " lacks a row");
  }
  return rows;
}

bool is_hex(const std::string& text) {
  return text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// A month of history is 720 segments, and all are open at once.
void allow_open_files(std::size_t files) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur > 2 * files + 256) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

Segments open_listed(const std::vector<SegmentFile>& files, TimeRange range) {
  allow_open_files(files.size());
  Segments segments;
  std::set<std::string> replaced;
  for (const SegmentFile& file : files) {
    if (!file.range.overlaps(range)) continue;
    segments.push_back(std::make_unique<SegmentReader>(file));
    if (file.stage != Stage::kCoarse) continue;
    for (std::string& id : segments.back()->replaced_ids()) replaced.insert(std::move(id));
  }
  std::erase_if(segments,
                [&](const auto& segment) { return replaced.contains(segment->file().id); });
  return segments;
}

}  // namespace

SegmentReader::SegmentReader(SegmentFile file)
    : file_(std::move(file)), database_(file_.path, Database::Access::kRead) {
  database_.execute("BEGIN");
  check_format(database_);
  const std::vector<Recording> rows = read_table<Recording>(
      database_, "recording", [](Recording& recording) { return recording_fields(recording); });
  if (rows.empty()) throw damaged_segment(file_.path, "it does not say what was recorded");
  recording_ = rows.front();
}

std::vector<std::string> SegmentReader::replaced_ids() const {
  std::vector<std::string> ids;
  for (Statement select(database_, "SELECT segment FROM replaces"); select.step();) {
    select.read(ids.emplace_back());
  }
  return ids;
}

std::vector<Event> SegmentReader::events() const {
  std::vector<Event> events =
      read_table<Event>(database_, "events", [](Event& event) { return event_fields(event); });
  for (const Event& event : events) {
    if (event.kind > EventKind::kLockWait) throw damaged_segment(file_.path, "a bad event");
  }
  return events;
}

std::vector<Image> SegmentReader::images() const {
  std::vector<Image> images =
      read_table<Image>(database_, "images", [](Image& image) { return image_fields(image); });
  for (const Image& image : images) {
    // Both ids become parts of paths.
    if (!is_hex(image.content_id) || !is_hex(image.build_id) || image.kind > ImageKind::kBpf) {
      throw damaged_segment(file_.path, "a bad image");
    }
  }
  return images.empty() ? Catalog{}.images : images;
}

Catalog SegmentReader::catalog(bool stacks) const {
  Catalog catalog{.events = events(), .images = images()};
  Statement select(database_, stacks ? "SELECT names, stacks FROM catalog ORDER BY id"
                                     : "SELECT names, NULL FROM catalog ORDER BY id");
  decoding([&] {
    while (select.step()) {
      Bytes names;
      Bytes nodes;
      select.read(names, nodes);
      unpack_names(names, catalog);
      unpack_stacks(nodes, catalog);
    }
  });
  return catalog;
}

std::vector<SliceEntry> SegmentReader::slices(TimeRange overlapping) const {
  std::vector<SliceEntry> entries;
  Statement select(database_,
                   "SELECT * FROM slices WHERE end_time > ? AND begin_time < ? ORDER BY id");
  select.with(overlapping.begin, overlapping.end);
  decoding([&] {
    while (select.step()) {
      SliceEntry& entry = entries.emplace_back();
      Slice& slice = entry.outline;
      Bytes facts;
      select.read(entry.id, slice.range.begin, slice.range.end, entry.samples, slice.busy_time,
                  slice.idle_time, facts);
      if (!TimeRange{0, WallTime{1} << 62}.contains(slice.range) || slice.range.empty()) {
        throw BadChunk("a time is out of range");
      }
      unpack_facts(facts, slice);
    }
  });
  return entries;
}

void SegmentReader::read_counts(std::int64_t slice_id, const Catalog& catalog, bool stacks,
                                Slice& into) const {
  Statement select(database_, stacks ? "SELECT leaves, callers FROM counts WHERE slice = ?"
                                     : "SELECT leaves, NULL FROM counts WHERE slice = ?");
  Bytes leaves;
  Bytes callers;
  if (select.with(slice_id).step()) select.read(leaves, callers);
  decoding([&] { unpack_counts(leaves, callers, catalog, into); });
}

bool SegmentReader::read_summary(const Catalog& catalog, Slice& into) const {
  read_counts(0, catalog, false, into);
  return !into.counts.empty();
}

std::vector<Process> SegmentReader::processes(std::int64_t slice_id) const {
  Statement select(database_, "SELECT processes FROM counts WHERE slice = ?");
  Bytes packed;
  if (select.with(slice_id).step()) select.read(packed);
  std::vector<Process> processes;
  decoding([&] { processes = unpack_processes(packed); });
  return processes;
}

void SegmentReader::decoding(const std::function<void()>& decode) const {
  try {
    decode();
  } catch (const BadChunk& bad) {
    throw damaged_segment(file_.path, bad.what());
  }
}

Segments open_segments(const std::string& directory, TimeRange range) {
  // A new file always appears before the ones it replaces go, and names are never reused. So if
  // the list is the same after opening as before, what we hold is whole.
  std::vector<SegmentFile> before = list_segments(directory);
  for (int attempt = 0; attempt < 1000; ++attempt) {
    Segments segments;
    std::exception_ptr failure;
    try {
      segments = open_listed(before, range);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    std::vector<SegmentFile> after = list_segments(directory);
    if (after == before) {
      if (failure) std::rethrow_exception(failure);
      return segments;
    }
    before = std::move(after);
  }
  throw Error("the files in " + directory + " keep changing", "try again");
}

void refuse_newer_segments(const std::string& directory) {
  const std::vector<SegmentFile> files = list_segments(directory);
  // Whatever a newer version wrote, it wrote last.
  for (const SegmentFile& file : std::span(files).last(std::min<std::size_t>(files.size(), 8))) {
    std::optional<Database> database;
    try {
      database.emplace(file.path, Database::Access::kRead);
      if (database->integer("PRAGMA user_version") <= kFormatVersion) continue;
    } catch (const Error&) {
      continue;  // Damage must not stop new samples from being recorded. Readers report it.
    }
    check_format(*database);
  }
}

}  // namespace oprof
