// Writes records in the one layout in which an import replays them.
#pragma once

#include <cstdint>
#include <vector>

#include "control/import/perf_records.h"

namespace oprof {

class RecordEncoder {
 public:
  // Describes that layout, for one of the file's events. Its sample id is its position.
  static perf_event_attr attr_for(const perf_event_attr& recorded);

  void add(const PerfRecord& record, const SampleRecord& sample);
  void add(const PerfRecord& record, const MapRecord& map);
  // Any other type, with the body that it has.
  void add(const PerfRecord& record, std::uint32_t cpu);

  [[nodiscard]] Bytes bytes() const { return std::as_bytes(std::span(words_)); }

 private:
  void put(std::uint32_t low, std::uint32_t high) {
    words_.push_back(std::uint64_t{high} << 32 | low);
  }
  void put(Bytes bytes);
  void begin();
  void end(perf_event_header header);
  void end_with_ids(const PerfRecord& record, perf_event_header header, std::uint32_t cpu);

  std::vector<std::uint64_t> words_;
  std::size_t start_ = 0;  // Of the open record.
};

}  // namespace oprof
