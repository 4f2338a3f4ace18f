// How records and samples reach the Recorder.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/recorder/sample.h"
#include "daemon/recorder/trace_batch.h"
#include "daemon/rings/records.h"
#include "daemon/tasks/exit_accounting.h"
#include "libop/model/slice.h"

namespace oprof {

class ExitStacks;

struct TimedLoss {
  Loss loss;
  TimeRange time;  // It may be a single moment.
};

// What all sources had when they were drained. Times are CLOCK_MONOTONIC.
struct Batch {
  // Since the last batch. Its end is the horizon: no perf record from before then is still to come.
  TimeRange time;
  // Every source has given all its samples from before then. It is the horizon, unless one lags.
  Nanoseconds watermark = 0;
  std::vector<RecordRef> records;  // In any order. They point into their rings.
  // From sources that have no perf records. One from beyond the horizon waits for its turn.
  std::vector<Sample> samples;
  std::vector<std::shared_ptr<HeapLog>> heap_logs;  // Of the programs that have just joined.
  TraceBatch trace;
  std::vector<ThreadAccount> accounts;
  std::optional<int> command_status;  // Once, when the target is a command and has ended.
  const ExitStacks* exit_stacks = nullptr;
  std::vector<TimedLoss> losses;
  std::vector<std::string> notices;

  // Empties it, to start where it ended.
  void restart() {
    time.begin = time.end;
    records.clear();
    samples.clear();
    heap_logs.clear();
    accounts.clear();
    command_status.reset();
    losses.clear();
    trace.gaps.clear();
    notices.clear();
  }
};

}  // namespace oprof
