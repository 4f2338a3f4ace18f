// Reads the container that `perf record` writes to a file or a pipe: its events, its features and
// its records.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "control/import/perf_features.h"
#include "libop/base/byte_reader.h"
#include "libop/base/error.h"

namespace oprof {

struct PerfEventEntry {
  perf_event_attr attr{};
  std::vector<std::uint64_t> ids;
  std::string name;  // Empty if the file does not say.
};

class PerfFile {
 public:
  // `bytes` must outlive it. `name` is for messages. Throws if it has no events.
  PerfFile(Bytes bytes, std::string name);

  static bool has_magic(Bytes bytes);

  // Records that another of perf's threads wrote, to a file of their own.
  void add_part(Bytes records) { parts_.push_back(records); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<PerfEventEntry>& events() const { return events_; }
  [[nodiscard]] const PerfFeatures& features() const { return features_; }

  // Each record in the file's order, decompressed and aligned; valid only during the call.
  // Says what the file lacks, if it is cut off or damaged.
  using RecordVisitor = std::function<void(const perf_event_header& header, Bytes record)>;
  std::string for_each_record(const RecordVisitor& visit) const;

  [[nodiscard]] Error damaged(std::string_view detail) const;

 private:
  void read_file_header(ByteReader& in, std::uint64_t header_size);
  void read_pipe_header();
  void add_event(Bytes attr, Bytes ids);
  void name_events();

  Bytes bytes_;
  std::string name_;
  std::vector<Bytes> parts_;
  std::vector<PerfEventEntry> events_;
  PerfFeatures features_;
  std::string damage_;
};

// Ends one of perf's passes over its rings.
inline constexpr std::uint32_t kFinishedRoundRecord = 68;

}  // namespace oprof
