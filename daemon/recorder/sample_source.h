// How records and samples reach the Recorder.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "daemon/recorder/sample.h"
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
  std::vector<RecordRef> records;  // In any order. They point into their rings.
  // From sources that have no perf records. One from beyond the horizon waits for its turn.
  std::vector<Sample> samples;
  std::vector<ThreadAccount> accounts;
  bool accounts_may_be_corrected = false;  // In a later batch, unless they are final.
  const ExitStacks* exit_stacks = nullptr;
  std::vector<TimedLoss> losses;
  std::vector<std::string> notices;

  // Empties it, to start where it ended.
  void restart() {
    time.begin = time.end;
    records.clear();
    samples.clear();
    accounts.clear();
    losses.clear();
    notices.clear();
  }
};

struct SourceConfig {
  std::vector<Event> events;           // With their stack_depth.
  std::vector<std::uint32_t> numbers;  // Theirs, for Sample::event.
  // Empty for the whole system. Else the target's processes as of now, whose later descendants
  // the source follows by itself. The recorder drops what lies outside the target anyway.
  std::vector<pid_t> processes;
  bool from_exec = false;  // The one process is a command, to be measured from its exec on.
};

// Events that do not come through perf rings. Opened paused. All calls come from one thread.
class SampleSource {
 public:
  virtual ~SampleSource() = default;
  virtual void set_enabled(bool enabled) = 0;
  // Descriptors that become readable when a drain is urgent.
  [[nodiscard]] virtual std::vector<int> poll_descriptors() const = 0;
  // Called 7 to 100 times a second. `settle` is set before each commit: all that the source holds
  // back must then be given, up to the horizon. A thread that has ended is still known until the
  // commit after next.
  virtual void drain(Batch& batch, bool settle) = 0;
};

}  // namespace oprof
