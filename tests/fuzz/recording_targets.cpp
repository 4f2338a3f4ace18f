#include "control/import/perf_file.h"
#include "daemon/rings/records.h"
#include "libop/base/text.h"
#include "libop/store/catalog_codec.h"
#include "libop/store/chunk.h"
#include "libop/store/slice_codec.h"
#include "tests/fuzz/targets.h"

namespace oprof::fuzz {
namespace {

// A chunk has a checksum, which no mutation would get past. So the input is its columns' numbers.
std::string chunk_from(std::string_view input) {
  std::vector<ColumnWriter> columns;
  for (const std::string_view numbers : split(input, ',')) {
    ColumnWriter& column = columns.emplace_back();
    for (ByteReader in(bytes_of(numbers)); !in.at_end();) column.number(in.uleb128());
  }
  return pack_chunk(columns);
}

}  // namespace

void perf_data(Bytes input) {
  const PerfFile file(input, "input");
  file.for_each_record([&](const perf_event_header&, Bytes record) {
    for (const PerfEventEntry& event : file.events()) {
      time_of(record, event.attr);
      id_of(record, event.attr);
      cpu_of(record, event.attr);
      decode_sample(record, event.attr);
    }
    decode_life(record);
    decode_comm(record);
    decode_mmap(record);
    decode_ksymbol(record);
    decode_lost(record);
  });
}

void stored_chunk(Bytes input) {
  const std::vector<std::string_view> parts = split(text_of(input), ';');
  const std::string first = chunk_from(parts.front());
  const std::string last = chunk_from(parts.back());
  Catalog catalog{.events = std::vector<Event>(2)};
  Slice slice{.range = {kSecond, 2 * kSecond}};
  const auto attempt = [](const auto& unpack) {
    try {
      unpack();
    } catch (const BadChunk&) {
      // The next may expect this many columns.
    }
  };
  attempt([&] { unpack_counts(bytes_of(first), bytes_of(last), catalog, slice); });
  attempt([&] { unpack_facts(bytes_of(first), slice); });
  attempt([&] { unpack_processes(bytes_of(first)); });
  attempt([&] { unpack_names(bytes_of(first), catalog); });
  attempt([&] { unpack_stacks(bytes_of(last), catalog); });
}

}  // namespace oprof::fuzz
