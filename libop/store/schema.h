// What a segment is made of. docs/database.md describes it.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "libop/store/chunk.h"
#include "libop/store/database.h"

namespace oprof {

inline constexpr std::int64_t kApplicationId = 0x6f707266;  // "oprf"
inline constexpr std::int64_t kFormatVersion = 2;

// Throws unless this is a segment that we can read.
std::int64_t format_of(const Database& database);

// Stored: new values go at the end.
enum class ChunkKind : std::uint8_t {
  // One for the segment, at index 0.
  kHeader,
  kReplaces,
  kExtent,
  // One for each slice. The summary is slice 0, and has only leaves.
  kOutline,
  kFacts,
  kLeaves,
  kCallers,
  kProcesses,
  // One for each part of the catalog.
  kEvents,
  kImages,
  kNames,
  kStacks,
  // A trace has a part for each commit, and numbers its blocks through all of them.
  kTracePart,
  kTraceBlock,
  // One for each commit that had any.
  kReadings,
};

struct StoredChunk {
  std::string bytes;
  std::size_t implied_columns = 0;

  [[nodiscard]] PackedChunk packed() const { return {bytes_of(bytes), implied_columns}; }
};

// A segment's one table. Each row's checksum covers its key, and readers ask only for keys that
// the extent promises. So damage to SQLite's own pages cannot hide a chunk or swap two.
class ChunkTable {
 public:
  static void create(const Database& database);
  explicit ChunkTable(const Database& database);

  void put(ChunkKind kind, std::uint64_t index, const std::string& packed);
  // Throws BadChunk if it is missing or has changed.
  [[nodiscard]] StoredChunk get(ChunkKind kind, std::uint64_t index);

 private:
  Statement select_;
  Statement insert_;
};

// Each gives a row's fields in the order of their columns, for reading and for writing. New fields
// go at the end.
inline constexpr auto recording_fields = [](auto& r) {
  return std::tie(r.id, r.selection, r.command, r.system_wide, r.expires, r.separation.library,
                  r.separation.kernel, r.separation.thread, r.separation.cpu, r.host.name,
                  r.host.architecture, r.host.kernel_release, r.host.boot_id, r.host.cpu_model,
                  r.host.cpu_mhz, r.host.cpu_count, r.began);
};

inline constexpr auto header_fields = [](auto& h) {
  return std::tuple_cat(std::tie(h.id, h.origin), recording_fields(h.recording));
};

inline constexpr auto text_field = [](auto& text) { return std::tie(text); };

inline constexpr auto extent_fields = [](auto& e) {
  return std::tie(e.range.begin, e.range.end, e.commits.first, e.commits.last, e.slices,
                  e.catalog_parts, e.has_summary, e.trace_parts, e.trace_blocks, e.reading_parts);
};

inline constexpr auto outline_fields = [](auto& s) {
  return std::tie(s.outline.range.begin, s.outline.range.end, s.samples, s.outline.busy_time,
                  s.outline.idle_time, s.commits.first, s.commits.last);
};

inline constexpr auto event_fields = [](auto& e) {
  return std::tie(e.name, e.description, e.requested, e.kind, e.count, e.frequency_hz, e.unit_mask,
                  e.unit_mask_name, e.kernel, e.user, e.stack_depth, e.measure.unit,
                  e.measure.sampled, e.measure.is_level);
};

inline constexpr auto image_fields = [](auto& i) {
  return std::tie(i.kind, i.path, i.content_id, i.build_id, i.debuglink, i.debuglink_crc,
                  i.file_size, i.modified, i.machine, i.text_start, i.names, i.fault,
                  i.in_container, i.owner_uid);
};

}  // namespace oprof
