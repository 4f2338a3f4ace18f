#include "daemon/collector/committer.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "daemon/collector/machine_watch.h"

namespace oprof {
namespace {

// A commit waits this long for samples whose images are still being read, so that they keep
// their time.
constexpr Nanoseconds kCommitPatience = 500 * kMillisecond;
constexpr std::size_t kProcessesOfAStorm = 5'000;
constexpr std::size_t kFewestCountsToSync = 16;
constexpr std::size_t kMostBacklog = 2;

}  // namespace

void Committer::open(Nanoseconds time, MachineTimes times) {
  times_ = times;
  due_ = time + interval_;
  recorder_.open(time);
}

bool Committer::is_due(Nanoseconds horizon) const {
  const Nanoseconds overdue = monotonic_now() - due_;
  const bool due = overdue >= kCommitPatience ||
                   (overdue >= 0 && !recorder_.has_waiting(horizon)) || recorder_.slice_is_full();
  return due && writer_.status().backlog < kMostBacklog;
}

// The samples of that time have yet to wait for their images, and the kernel to announce what it
// dropped, or both would count in the next slice's time.
bool Committer::put_off_if_late(Nanoseconds before, Nanoseconds horizon) {
  if (before >= due_ || monotonic_now() - due_ < kCommitPatience) return false;
  due_ = horizon;
  return true;
}

std::future<void> Committer::commit(Nanoseconds until, MachineTimes times, const Sources& sources,
                                    bool exact_times) {
  WeightScale scale;
  std::vector<std::string> notices;
  for (const auto& source : sources) source->end_slice(scale, notices);
  for (const std::string& notice : notices) recorder_.notice(notice);
  const MachineTimes before = std::exchange(times_, times);
  // The kernel's sums can step back, as when a CPU goes offline.
  const MachineTimes spent{std::max<Nanoseconds>(times.busy - before.busy, 0),
                           std::max<Nanoseconds>(times.idle - before.idle, 0)};
  // A machine that does next to nothing should not have its disk woken every few seconds.
  const bool durable = exact_times || recorder_.open_counts() >= kFewestCountsToSync;
  Commit commit = recorder_.cut(until, {scale, spent, exact_times});
  MachineReadings readings = machine_.take();
  commit.slices.front().memory = std::move(readings.memory);
  commit.slices.front().tunables = std::move(readings.tunables);
  due_ = until + interval_;
  if (commit.slices.front().processes.size() > kProcessesOfAStorm) trim_heap_later();
  if (std::exchange(trim_due_, false)) writer_.run([](SessionWriter&) { malloc_trim(0); });
  return writer_.commit(std::move(commit), durable);
}

std::future<void> Committer::end_segment() {
  recorder_.end_segment();
  machine_.restate();
  trim_heap_later();
  return writer_.seal();
}

}  // namespace oprof
