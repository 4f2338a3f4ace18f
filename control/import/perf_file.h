// Reads the container that `perf record` writes: its header, its features and its records.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "libop/base/byte_reader.h"
#include "libop/base/error.h"
#include "libop/model/slice.h"

namespace oprof {

struct PerfEventEntry {
  perf_event_attr attr{};
  std::vector<std::uint64_t> ids;
  std::string name;
};

class PerfFile {
 public:
  // `bytes` must outlive it. `name` is for messages. Throws if the header is damaged.
  PerfFile(Bytes bytes, std::string name);

  static bool has_magic(Bytes bytes);

  [[nodiscard]] const std::vector<PerfEventEntry>& events() const { return events_; }
  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] const std::vector<std::string>& command_line() const { return command_line_; }
  // Raw build ids by path, of the files that have samples.
  [[nodiscard]] const std::map<std::string, std::string>& build_ids() const { return build_ids_; }
  // Wall-clock time less record time, if perf noted it (perf record -k).
  [[nodiscard]] std::optional<WallTime> clock_offset() const { return clock_offset_; }

  // Each record in the file's order, decompressed; valid only during the call.
  using RecordVisitor = std::function<void(const perf_event_header& header, Bytes record)>;
  void for_each_record(const RecordVisitor& visit) const;

  [[nodiscard]] Error damaged(std::string_view detail) const;

 private:
  [[nodiscard]] Bytes section(ByteReader& descriptor) const;
  void read_events(Bytes table, std::uint64_t entry_size);
  void read_feature(unsigned feature, ByteReader in);
  void read_build_ids(ByteReader& in);
  void read_event_names(ByteReader& in);
  // Visits the whole records at the start of `bytes`, and gives their length.
  std::size_t split_records(Bytes bytes, const RecordVisitor& visit) const;

  Bytes bytes_;
  std::string name_;
  Bytes data_;
  std::vector<PerfEventEntry> events_;
  Host host_;
  std::vector<std::string> command_line_;
  std::map<std::string, std::string> build_ids_;
  std::optional<WallTime> clock_offset_;
};

// Ends one of perf's passes over its rings.
inline constexpr std::uint32_t kFinishedRoundRecord = 68;
// Types from here on are perf's own, and not the kernel's.
inline constexpr std::uint32_t kFirstToolRecord = 64;

}  // namespace oprof
