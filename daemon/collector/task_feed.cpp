#include "daemon/collector/task_feed.h"

#include <unistd.h>

#include <limits>
#include <utility>

#include "daemon/rings/ring_plan.h"
#include "daemon/tasks/exit_probe.h"
#include "daemon/tasks/taskstats.h"
#include "events/open.h"
#include "libop/base/child_status.h"

namespace oprof {
namespace {

// Locked memory is scarce without privilege.
constexpr std::size_t kUnprivilegedTaskRingBytes = 128 << 10;
constexpr std::size_t kClockRingBytes = 64 << 10;
// After a pass with so many, more are sure to come.
constexpr std::size_t kRecordsOfABusyPass = 32;

perf_event_attr software_attr(perf_sw_ids config) {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = config;
  attr.exclude_kernel = 1;
  attr.exclude_hv = 1;
  return attr;
}

std::vector<Channel> one_channel(perf_event_attr attr, bool inherited) {
  prepare_for_ring(attr);
  return {{.resolved = {.event = {.name = "processes"}, .encodings = {{.attr = attr}}},
           .inherited = inherited}};
}

}  // namespace

TaskFeed::TaskFeed(const Target& target, const RingScope& scope) : target_(target) {
  perf_event_attr attr = software_attr(PERF_COUNT_SW_DUMMY);
  attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = 1;
  attr.ksymbol = scope.privileged;
  RingScope patient = scope;
  if (scope.privileged) patient.wake_share = 0.5;
  records_ = std::make_unique<RingSet>(
      patient, scope.privileged ? task_ring_bytes(scope.cpus.size()) : kUnprivilegedTaskRingBytes,
      one_channel(attr, !scope.privileged));
  if (target.kind != Target::Kind::kSystem) return;
  RingScope eager = scope;
  eager.wake_share = 0;
  doorbell_ = std::make_unique<RingSet>(eager, sysconf(_SC_PAGESIZE), one_channel(attr, false));
}

void TaskFeed::set_quiet(bool quiet) {
  if (!doorbell_ || std::exchange(quiet_, quiet) == quiet) return;
  std::vector<RecordRef> unread;
  doorbell_->begin_pass(std::numeric_limits<Nanoseconds>::max(), false, unread);
  doorbell_->end_pass();
  doorbell_->set_muted(!quiet);
}

void TaskFeed::answer_doorbell() {
  if (records_->has_unread()) set_quiet(false);
}

void TaskFeed::open_clocks(const RingScope& scope) {
  perf_event_attr attr = software_attr(PERF_COUNT_SW_TASK_CLOCK);
  for (const pid_t tid : scope.list_threads()) {
    if (UniqueFd clock = try_open_event(attr, {tid})) first_clocks_[tid] = std::move(clock);
  }
  attr.inherit_stat = 1;
  try {
    clocks_ = std::make_unique<RingSet>(scope, kClockRingBytes, one_channel(attr, true));
  } catch (const Error&) {
    clocks_.reset();  // Processes are stored without a CPU time.
  }
}

void TaskFeed::set_enabled(bool enabled) {
  if (enabled) accounting_ = open_exit_probe(records_->scope().cpus.size());
  if (enabled && !accounting_) accounting_ = open_taskstats();
  if (enabled && !accounting_ && !clocks_ && target_.kind != Target::Kind::kSystem) {
    open_clocks(records_->scope());
  }
  set_quiet(false);
  if (doorbell_) doorbell_->set_enabled(enabled);
  records_->set_enabled(enabled);
  if (clocks_) clocks_->set_enabled(enabled);
}

void TaskFeed::read_accounts(Batch& batch) {
  if (target_.kind == Target::Kind::kCommand && !command_has_ended_) {
    batch.command_status = peek_wait_status(target_.pid);
    command_has_ended_ = batch.command_status.has_value();
  }
  if (accounting_) accounting_->read(batch.accounts);
  if (!clocks_) return;
  std::vector<RecordRef> records;
  clocks_->begin_pass(std::numeric_limits<Nanoseconds>::max(), false, records);
  for (const RecordRef& record : records) {
    if (header_of(record.bytes).type != PERF_RECORD_READ) continue;
    if (const auto count = decode_read(record.bytes)) {
      batch.accounts.push_back({count->tid, static_cast<Nanoseconds>(count->value)});
    }
  }
  clocks_->end_pass();
}

void TaskFeed::drain(Batch& batch) {
  batch.restart();
  // Before the horizon is chosen, so that the batch holds these threads' forks.
  read_accounts(batch);
  if (exit_stacks_) exit_stacks_->begin_pass();
  // The kernel publishes a task record before the task goes on. So once the horizon has passed,
  // everything that led up to an earlier record can be seen, whichever ring is read first.
  batch.time.end = monotonic_now();
  batch.exit_stacks = exit_stacks_.get();
  records_->begin_pass(batch.time.end, /*mark_overflow=*/true, batch.records);
  for (const RecordRef& record : batch.records) {
    if (first_clocks_.empty()) break;
    if (header_of(record.bytes).type != PERF_RECORD_EXIT) continue;
    const std::uint32_t tid = decode_life(record.bytes).value_or(LifeRecord{}).tid;
    const auto clock = first_clocks_.extract(tid);
    Nanoseconds cpu_time = 0;
    if (clock && read(clock.mapped().get(), &cpu_time, sizeof cpu_time) > 0) {
      batch.accounts.push_back({tid, cpu_time});
    }
  }
}

void TaskFeed::release(Batch& batch, std::size_t records) {
  records_->end_pass();
  set_quiet(records < kRecordsOfABusyPass);
  answer_doorbell();  // For a record that came while it was muted.
  // No sample is lost with a task record, so that marks no stretch of time.
  const TimeRange moment{batch.time.end, batch.time.end};
  for (const Drops& drops : records_->take_drops(batch.time.end)) {
    batch.losses.push_back({{LossCause::kTaskRecords, drops.count}, moment});
  }
  batch.losses.push_back({{LossCause::kMalformed, records_->take_corruptions()}, batch.time});
}

void TaskFeed::close_accounts(Batch& batch) {
  batch.restart();
  read_accounts(batch);
  accounting_.reset();
}

void TaskFeed::set_exit_stacks(bool wanted) {
  if (!wanted) exit_stacks_.reset();
  if (wanted && !exit_stacks_) exit_stacks_ = ExitStacks::watch(records_->scope().cpus.size());
}

}  // namespace oprof
