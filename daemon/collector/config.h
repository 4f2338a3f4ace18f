#pragma once

#include <functional>
#include <string>

#include "daemon/recorder/recorder.h"
#include "daemon/sources/source.h"
#include "libop/store/session_writer.h"

namespace oprof {

struct CollectorConfig {
  SamplingSettings settings;
  Target target;
  std::string program;  // The first word of a command that is about to be profiled, if any.
  HeapListening heap;
  std::string session_directory;  // Samples go to samples/current, and binaries to images/.
  // The collector fills in `host`, `system_wide` and `separation`.
  Recording recording;
  bool keep_images = true;
  Nanoseconds commit_interval = 4 * kSecond;
  // These are called on the collector's threads, and must not call back into it.
  std::function<void(const std::string& line)> log;
  std::function<void()> after_seal;
};

// What the recorder alone can tell.
inline CollectorStatistics statistics_of(const Recorder& recorder) {
  CollectorStatistics statistics{.workers = static_cast<std::uint32_t>(recorder.threads())};
  statistics.samples = recorder.totals().samples;
  statistics.unmapped_samples = recorder.totals().unmapped;
  statistics.truncated_stacks = recorder.totals().truncated;
  statistics.losses = recorder.totals().losses;
  for (const Loss& loss : statistics.losses) {
    if (loss.cause != LossCause::kTaskRecords) statistics.lost_samples += loss.count;
  }
  statistics.traced = recorder.totals().traced;
  statistics.trace_losses = recorder.totals().trace_losses;
  statistics.processes = recorder.process_count();
  return statistics;
}

}  // namespace oprof
