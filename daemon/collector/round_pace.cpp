#include "daemon/collector/round_pace.h"

#include <algorithm>
#include <utility>

namespace oprof {
namespace {

constexpr Nanoseconds kQuietRound = kSecond;
constexpr Nanoseconds kUsualRound = 150 * kMillisecond;  // A program of 0.2 s is to keep its names.
// For a command or a process, which have no doorbell, and whose recorder may have no priority.
constexpr Nanoseconds kCommandRound = 20 * kMillisecond;
constexpr Nanoseconds kCommandStormRound = 50 * kMillisecond;
constexpr Nanoseconds kBusyRound = 10 * kMillisecond;
constexpr Nanoseconds kBusyAfterExec = 500 * kMillisecond;
// By then, what ended is forgotten and its files are closed.
constexpr Nanoseconds kTidyingAfterTasks = 3 * kSecond;
constexpr std::uint64_t kSamplesOfAnIdleRound = 8;
// How late a round may be without a loss, at the least.
constexpr Nanoseconds kRingReserve = 100 * kMillisecond;
// Programs that start this often on each CPU are gone within any round, however short.
constexpr Nanoseconds kExecIntervalOfAStorm = 6 * kMillisecond;

}  // namespace

void RoundPace::round_ended(const Round& round) {
  const Nanoseconds length = std::max(round.horizon - horizon_, 2 * kBusyRound);
  // What is to be profiled often starts right after the recorder.
  const bool is_first = std::exchange(horizon_, round.horizon) == 0;
  if (round.task_records != 0 || round.samples > kSamplesOfAnIdleRound) last_busy_ = horizon_;
  if (round.execs != 0 || is_first) last_exec_ = horizon_;
  in_exec_storm_ = round.execs * kExecIntervalOfAStorm > length * round.cpus;
  samples_per_second_ = static_cast<double>(round.samples) * kSecond / static_cast<double>(length);
}

Nanoseconds RoundPace::due_for_tasks(const Situation& now) const {
  if (now.doorbell_listens) {
    if (now.has_other_work) return horizon_ + kUsualRound;
    const bool asleep = horizon_ - last_busy_ > kTidyingAfterTasks;
    const Nanoseconds due = std::max(now.commit_due, horizon_ + kUsualRound);
    return asleep ? due : std::min(due, horizon_ + kQuietRound);
  }
  const bool reads_lines = now.command_lines && horizon_ - last_exec_ < kBusyAfterExec;
  const Nanoseconds usual = now.whole_system ? kUsualRound
                            : in_exec_storm_ ? kCommandStormRound
                                             : kCommandRound;
  // A fork rings the doorbell, and its exec and libraries follow.
  return std::max(horizon_ + (reads_lines && !in_exec_storm_ ? kBusyRound : usual),
                  rang_at_ + kBusyRound);
}

// Each ring wakes us at every quarter, however lately it was drained. So while CPUs are busy, one
// timer for all of them makes fewer rounds.
RoundPace::Plan RoundPace::plan(const Situation& now) const {
  const Nanoseconds due = due_for_tasks(now);
  const bool busy = samples_per_second_ > now.samples_per_second / 4;
  if (!busy || now.time_to_fill < 2 * kRingReserve) return {due, /*watch_samples=*/true};
  return {std::min(due, horizon_ + now.time_to_fill - std::max(kRingReserve, now.time_to_fill / 4)),
          /*watch_samples=*/false};
}

}  // namespace oprof
