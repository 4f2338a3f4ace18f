// What a Collector is asked to do, and what it says of itself.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "daemon/settings/sampling_settings.h"
#include "daemon/sources/source.h"
#include "libop/model/slice.h"
#include "libop/store/session_writer.h"

namespace oprof {

struct CollectorConfig {
  SamplingSettings settings;
  Target target;
  std::string session_directory;  // Samples go to samples/current, and binaries to images/.
  // The collector fills in `host`, `system_wide` and `separation`.
  Recording recording;
  bool keep_images = true;
  Nanoseconds commit_interval = 4 * kSecond;
  // These are called on the collector's threads, and must not call back into it.
  std::function<void(const std::string& line)> log;
  std::function<void()> after_seal;
};

// Counted since the collector was made.
struct CollectorStatistics : SourceStatistics {
  bool sampling = false;
  bool per_cpu = true;  // False where only inherited events were allowed.
  std::uint64_t samples = 0;
  std::uint64_t unmapped_samples = 0;
  std::uint64_t truncated_stacks = 0;
  std::vector<Loss> losses;
  Nanoseconds own_cpu_time = 0;  // Of this process and its helper.
  double overhead = 0;           // Lately, in the terms of `max_overhead`.
  std::uint32_t cpus = 0;
  std::uint32_t workers = 0;
  std::uint64_t processes = 0;  // Being followed now.
  WallTime last_commit = 0;
  std::string storage_error;  // Why the last commit failed; empty if it did not.

  // Samples only: lost task records are left out.
  [[nodiscard]] std::uint64_t lost_samples() const {
    std::uint64_t lost = 0;
    for (const Loss& loss : losses) lost += loss.cause == LossCause::kTaskRecords ? 0 : loss.count;
    return lost;
  }
};

}  // namespace oprof
