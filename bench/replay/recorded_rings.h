// A workload's records, kept in memory, and rings that are filled with them as the kernel would.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <vector>

#include "daemon/collector/replay.h"
#include "daemon/rings/ring_reader.h"

namespace oprof {

struct KeptRecord {
  Nanoseconds time = 0;  // From the start of the recording.
  std::vector<std::uint64_t> words;
};

struct RecordedRings {
  ReplayEvent event;
  std::vector<std::vector<KeptRecord>> cpus;
  Nanoseconds length = 0;
};

// Samples the command and its children at that rate, with stacks.
RecordedRings record_rings(const std::vector<std::string>& command, std::uint32_t rate_hz);

// One CPU of an imagined machine. It repeats a recorded CPU's records, for processes of its own.
class SimulatedCpu {
 public:
  struct Disguise {
    std::uint32_t cpu = 0;
    std::uint32_t pid_offset = 0;
    Nanoseconds start = 0;
  };

  SimulatedCpu(const std::vector<KeptRecord>& records, std::size_t ring_bytes);

  void rewind(Disguise disguise);
  // Writes the records from before `time`, and gives the time of the first that did not fit.
  Nanoseconds fill(Nanoseconds time);
  [[nodiscard]] bool exhausted() const { return next_ == records_.size(); }
  RingReader& reader() { return reader_; }

 private:
  std::uint64_t& word(std::size_t index);
  void write(const KeptRecord& record, std::size_t words);

  const std::vector<KeptRecord>& records_;
  std::size_t next_ = 0;
  Disguise disguise_;
  perf_event_mmap_page control_{};
  std::vector<std::uint64_t> ring_;
  RingReader reader_{control_, std::as_bytes(std::span(ring_))};
};

}  // namespace oprof
