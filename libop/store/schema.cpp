#include "libop/store/schema.h"

#include <fmt/format.h>

namespace oprof {
namespace {

constexpr std::int64_t kApplicationId = 0x6f707266;  // "oprf"

constexpr const char* kTables = R"(
CREATE TABLE recording(row INTEGER PRIMARY KEY, id, selection, command, system_wide, expires,
  separate_library, separate_kernel, separate_thread, separate_cpu,
  host, architecture, kernel_release, boot_id, cpu_model, cpu_mhz, cpu_count);
CREATE TABLE events(id INTEGER PRIMARY KEY, name, description, requested, kind, count,
  frequency_hz, unit_mask, unit_mask_name, kernel, user, stack_depth);
CREATE TABLE images(id INTEGER PRIMARY KEY, kind, path, content_id, build_id, debuglink,
  debuglink_crc, file_size, modified, machine, text_start, names, fault, in_container);
CREATE TABLE catalog(id INTEGER PRIMARY KEY, names, stacks);
CREATE TABLE slices(id INTEGER PRIMARY KEY, begin_time, end_time, samples, busy_time, idle_time,
  facts);
CREATE TABLE counts(slice INTEGER PRIMARY KEY, leaves, callers, processes);
CREATE TABLE replaces(segment);
)";

}  // namespace

void create_schema(const Database& database) {
  database.execute(
      fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};{}COMMIT",
                  kApplicationId, kFormatVersion, kTables));
}

void check_format(const Database& database) {
  if (database.integer("PRAGMA application_id") != kApplicationId) {
    throw damaged_segment(database.path(), "it does not start as one of ours does");
  }
  const std::int64_t version = database.integer("PRAGMA user_version");
  if (version > kFormatVersion) {
    throw Error(fmt::format("{} was written by a newer oprof: its format is version {}, and this "
                            "one reads up to {}",
                            database.path(), version, kFormatVersion),
                "upgrade oprof, or use another --session-dir");
  }
  if (version < 1) throw damaged_segment(database.path(), "it has no format version");
}

}  // namespace oprof
