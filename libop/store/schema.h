// A segment's tables, and the columns of its plain ones. docs/format.md describes them.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "libop/store/database.h"

namespace oprof {

inline constexpr std::int64_t kFormatVersion = 1;

void create_schema(const Database& database);
// Throws unless this is a segment that we can read.
void check_format(const Database& database);

// Each gives a row's fields in the order of its table's columns, for reading and for writing.
auto recording_fields(auto& r) {
  return std::tie(r.id, r.selection, r.command, r.system_wide, r.expires, r.separation.library,
                  r.separation.kernel, r.separation.thread, r.separation.cpu, r.host.name,
                  r.host.architecture, r.host.kernel_release, r.host.boot_id, r.host.cpu_model,
                  r.host.cpu_mhz, r.host.cpu_count);
}

auto event_fields(auto& e) {
  return std::tie(e.name, e.description, e.requested, e.kind, e.count, e.frequency_hz, e.unit_mask,
                  e.unit_mask_name, e.kernel, e.user, e.stack_depth);
}

auto image_fields(auto& i) {
  return std::tie(i.kind, i.path, i.content_id, i.build_id, i.debuglink, i.debuglink_crc,
                  i.file_size, i.modified, i.machine, i.text_start, i.names, i.fault,
                  i.in_container);
}

}  // namespace oprof
