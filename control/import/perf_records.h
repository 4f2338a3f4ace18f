// Reads a perf.data's records as what they mean, whichever way and by whichever version of perf
// they were recorded: each with its event and a time, and each sample with one event's weight.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "control/import/perf_file.h"
#include "daemon/rings/records.h"

namespace oprof {

struct PerfRecord {
  std::size_t event = 0;  // A position in PerfFile::events().
  // 0 for what perf says of the time before it began, and for a sum of waits over the whole run.
  Nanoseconds time = 0;
  perf_event_header header{};
  Bytes bytes;
};

// What they are given is valid only during the call.
struct PerfVisitor {
  std::function<void(const PerfRecord& record, const SampleRecord& sample)> sample;
  // Tasks, mappings, kernel symbols, throttling and losses.
  std::function<void(const PerfRecord& record)> other;
  std::function<void()> round = [] {};
};

struct PerfShortfall {
  std::uint64_t lost = 0;  // Samples, beyond those that the visited records tell of.
  std::uint64_t malformed = 0;
  std::string damage;
};

PerfShortfall read_perf_records(const PerfFile& file, const PerfVisitor& visitor);

// If not, the times that are given only keep the file's order.
bool has_sample_times(const PerfFile& file);

}  // namespace oprof
