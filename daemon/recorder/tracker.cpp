#include "daemon/recorder/tracker.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "daemon/recorder/trace_sink.h"
#include "daemon/tasks/exit_stacks.h"
#include "libop/base/prefetch.h"

namespace oprof {
namespace {

constexpr std::size_t kRecordsAhead = 16;

// All but the stack itself: the fields before it, and its size at the very end.
void prefetch_record(Bytes record) {
  constexpr std::size_t kCacheLine = 64;
  constexpr std::size_t kBytesBeforeStack = 6 * kCacheLine;
  for (std::size_t at = 0; at < std::min(record.size(), kBytesBeforeStack); at += kCacheLine) {
    prefetch(&record[at]);
  }
  if (!record.empty()) prefetch(&record.back());
}

// Hands a record to `use` if it could be decoded, and says whether it could.
template <typename Record, typename Use>
bool if_decoded(const std::optional<Record>& record, Use use) {
  if (record) use(*record);
  return record.has_value();
}

}  // namespace

void Tracker::begin(Batch& batch) {
  batch_ = &batch;
  next_record_ = 0;
  sort_by_time(batch.records);
  decoded_.erase(decoded_.begin(),
                 decoded_.begin() + static_cast<std::ptrdiff_t>(std::exchange(next_decoded_, 0)));
  if (batch.samples.empty()) return;
  std::ranges::move(batch.samples, std::back_inserter(decoded_));
  const auto time = [](const Sample& sample) { return sample.raw.time; };
  if (!std::ranges::is_sorted(decoded_, {}, time)) std::ranges::stable_sort(decoded_, {}, time);
}

bool Tracker::next(std::vector<Sample>& samples, std::size_t enough) {
  in_exec_.clear();
  const std::vector<RecordRef>& records = batch_->records;
  std::vector<TraceRecord>& traced = batch_->trace.records;
  while (samples.size() < kMostSamplesAtOnce && (samples.size() < enough || !in_exec_.empty())) {
    const bool has_record = next_record_ < records.size();
    const Nanoseconds until = has_record ? records[next_record_].time : batch_->time.end;
    if (next_traced_ < traced.size() && traced[next_traced_].end <= until) {
      take_traced(traced[next_traced_++], samples);
    } else if (next_decoded_ < decoded_.size() && decoded_[next_decoded_].raw.time <= until) {
      Sample sample = std::move(decoded_[next_decoded_++]);
      if (sample.heap && !admit_allocation(sample)) continue;
      TrackedThread* thread =
          follower_.locate(sample.raw.pid, sample.tid, sample.cpu, sample.raw.time);
      if (thread != nullptr) give(std::move(sample), *thread, /*cgroup_id=*/0, samples);
    } else if (has_record) {
      if (next_record_ + kRecordsAhead < records.size()) {
        prefetch_record(records[next_record_ + kRecordsAhead].bytes);
      }
      if (!take(records[next_record_++], samples)) {
        batch_->losses.push_back({{LossCause::kMalformed, 1}, {until, until}});
      }
    } else {
      for (const ThreadAccount& account : batch_->accounts) follower_.on_account(account);
      batch_->accounts.clear();
      traced.erase(traced.begin(),
                   traced.begin() + static_cast<std::ptrdiff_t>(std::exchange(next_traced_, 0)));
      if (batch_->command_status) follower_.on_command_end(*batch_->command_status);
      break;
    }
  }
  return !samples.empty();
}

// Its process wrote it, and may speak for no other program and no other process's thread.
bool Tracker::admit_allocation(Sample& sample) {
  HeapLog& log = *sample.heap->log;
  const TrackedThread* thread = tasks_.thread(sample.tid);
  if (thread == nullptr || thread->process->record.pid != log.pid) {
    sample.tid = log.pid;
    thread = follower_.locate(log.pid, log.pid, sample.cpu, sample.raw.time);
    if (thread == nullptr) return false;
  }
  if (!log.is_of(*thread->process)) {
    batch_->losses.push_back(
        {{LossCause::kHeapAllocations, 1}, {sample.raw.time, sample.raw.time}});
    return false;
  }
  if (!log.process) log.process = thread->process;
  return true;
}

void Tracker::take_traced(const TraceRecord& record, std::vector<Sample>& samples) {
  TrackedThread* thread = follower_.locate(record.pid, record.tid, record.cpu, record.end);
  if (thread == nullptr) return;
  const TrackedProcess& process = *thread->process;
  TaskIdentity& task = *(thread->identity ? thread->identity : thread->identity_in(process.cgroup));
  task.is_introduced &= trace_->knows(task);
  trace_->add(record, task);
  // Within an exec there is no program to find yet.
  const bool in_exec =
      process.space.empty() && process.program_since != 0 && !process.kernel_thread;
  if (task.is_introduced || in_exec || !trace_->knows(task)) return;
  task.is_introduced = true;
  give({.raw = {.time = record.end, .pid = record.pid},
        .tid = record.tid,
        .introduces = task.trace_task},
       *thread, /*cgroup_id=*/0, samples);
}

// False if it cannot be decoded.
bool Tracker::take(const RecordRef& record, std::vector<Sample>& samples) {
  if (record.bytes.empty()) {
    survey_.on_overflow(batch_->time.end);
    return true;
  }
  const Nanoseconds time = record.time;
  const perf_event_attr& attr = record.stream->attr;
  const perf_event_header header = header_of(record.bytes);
  switch (header.type) {
    case PERF_RECORD_SAMPLE:
      return if_decoded(decode_sample(record.bytes, attr),
                        [&](const SampleRecord& sample) { take_sample(sample, record, samples); });
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      return if_decoded(decode_mmap(record.bytes, time),
                        [&](const MapRecord& map) { take_mmap(map, samples); });
    case PERF_RECORD_COMM:
      return if_decoded(decode_comm(record.bytes),
                        [&](const CommRecord& comm) { follower_.on_comm(comm, time); });
    case PERF_RECORD_FORK:
      return if_decoded(decode_life(record.bytes), [&](const LifeRecord& fork) {
        follower_.on_fork(fork, time,
                          /*copies_parent=*/!(header.misc & PERF_RECORD_MISC_FORK_EXEC));
      });
    case PERF_RECORD_EXIT:
      return if_decoded(decode_life(record.bytes), [&](const LifeRecord& exit) {
        follower_.on_exit(exit, time, cpu_of(record.bytes, attr));
      });
    case PERF_RECORD_KSYMBOL:
      return if_decoded(decode_ksymbol(record.bytes, time),
                        [&](const KernelSymbolRecord& symbol) { images_.notice(symbol); });
    case PERF_RECORD_THROTTLE:
      throttles_.on_throttle(record.stream->event, cpu_of(record.bytes, attr), time);
      return true;
    case PERF_RECORD_UNTHROTTLE:
      batch_->losses.push_back(
          {{LossCause::kThrottled,
            throttles_.on_unthrottle(record.stream->event, cpu_of(record.bytes, attr), time)},
           {time, time}});
      return true;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES: {
      const Nanoseconds since =
          throttles_.last_sample(record.stream->event, cpu_of(record.bytes, attr));
      batch_->losses.push_back(
          {{LossCause::kRingFull, decode_lost(record.bytes)}, {since != 0 ? since : time, time}});
      return true;
    }
    default:
      return true;
  }
}

void Tracker::take_sample(const SampleRecord& taken, const RecordRef& record,
                          std::vector<Sample>& samples) {
  const Event& event = events_[record.stream->event];
  const std::uint64_t weight =
      throttles_.on_sample(record.stream->event, taken.cpu, taken.tid, record.time,
                           record.hits != 0 ? record.hits : taken.period);
  // Counters cannot leave idle time out by themselves. A probe that fires then is still wanted.
  const bool idle = taken.pid == 0 && tasks_.config().pid_zero_is_idle;
  const bool in_interrupt = idle && record.stream->keeps_only_interrupts;
  if (idle && !in_interrupt && !keep_idle_ && event.kind == EventKind::kHardware) return;
  TrackedThread* thread = in_interrupt
                              ? &follower_.interrupts()
                              : follower_.locate(taken.pid, taken.tid, taken.cpu, record.time);
  if (thread == nullptr) return;

  Sample sample{.raw = {.time = record.time, .pid = thread->process->record.pid},
                .event = record.stream->event,
                .tid = taken.tid,
                .cpu = taken.cpu,
                .weight = weight,
                .tells_time_only = event.kind == EventKind::kCpuClock};
  sample.raw.ip = taken.ip;
  // A guest runs inside its host thread's system call, whose registers and stack these are.
  sample.raw.in_kernel = taken.in_kernel || taken.guest_mode != 0;
  sample.raw.guest_mode = taken.guest_mode;
  sample.raw.stack_depth = event.stack_depth;
  sample.raw.callchain = taken.callchain;
  sample.raw.register_abi = taken.register_abi;
  sample.raw.register_mask = record.stream->attr.sample_regs_user;
  sample.raw.registers = taken.registers;
  sample.raw.stack = taken.stack;
  if (SampleCapture* captured = record.capture) {
    if (captured->stack_address == stack_pointer(taken.registers)) {
      sample.raw.word_below_stack = captured->word_below_stack;
      if (captured->stack.size() > taken.stack.size()) sample.raw.stack = captured->stack;
    }
    sample.capture = std::move(captured->rest);
  }
  sample.raw.capture = sample.capture.get();
  if (!sample.raw.in_kernel && thread->process->space.find(taken.ip) == nullptr) {
    survey_.seek_mapping(*thread, taken.ip, record.time);
  }
  // A reaped task has no id, and which thread it was is only likely.
  if (taken.in_kernel && sample.stack_bytes() == 0 && taken.tid == thread->tid) {
    supply_exit_stack(sample, *thread);
  }
  give(std::move(sample), *thread, taken.cgroup, samples);
}

void Tracker::supply_exit_stack(Sample& sample, TrackedThread& thread) {
  RawSample& raw = sample.raw;
  if (raw.stack_depth == 0 || thread.process->kernel_thread || !batch_->exit_stacks) return;
  if (!thread.exit_stack) {
    thread.exit_stack = batch_->exit_stacks->find(
        {.pid = raw.pid, .tid = thread.tid, .after = thread.first_seen, .before = raw.time},
        user_register_mask());
  }
  const ExitStack* exit = thread.exit_stack.get();
  if (exit == nullptr) return;
  // A thread in exec has no stack either, and takes over the id of a main thread that has ended.
  if (!raw.registers.empty() &&
      program_counter(raw.registers) != program_counter(exit->registers)) {
    return;
  }
  raw.register_abi = exit->is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
  raw.register_mask = user_register_mask();
  raw.registers = exit->registers;
  raw.stack = exit->stack;
  sample.stack_is_from_exit = true;
  sample.detach(/*keep_stack=*/true);
}

void Tracker::take_mmap(const MapRecord& map, std::vector<Sample>& samples) {
  if (map.pid == kNoTask) {
    images_.notice(map);
    return;
  }
  const TrackedProcess* started = follower_.on_mmap(map);
  if (started == nullptr) return;
  std::erase_if(in_exec_, [&](std::size_t index) {
    if (samples[index].raw.pid != map.pid) return false;
    samples[index].space = started->space;
    return true;
  });
}

void Tracker::give(Sample&& sample, TrackedThread& thread, std::uint64_t cgroup_id,
                   std::vector<Sample>& samples) {
  TrackedProcess& process = *thread.process;
  const CgroupPath* cgroup = survey_.cgroup_of(process, thread.tid, sample.raw.time, cgroup_id);
  sample.raw.kernel_thread = process.kernel_thread;
  sample.space = process.space;
  sample.task = thread.identity_in(cgroup != nullptr ? *cgroup : process.cgroup);
  if (const bool unread = survey_.awaits_program(process.record.pid); unread || cgroup == nullptr) {
    sample.missing = std::make_unique<MissingTask>(MissingTask{thread.process, cgroup_id, unread});
  }
  if (process.space.empty() && !process.kernel_thread) in_exec_.push_back(samples.size());
  samples.push_back(std::move(sample));
}

bool Tracker::complete(Sample& sample) {
  auto& [process, cgroup_id, lacks_program] = *sample.missing;
  const std::uint32_t tid = sample.task->tid;
  if (lacks_program && survey_.awaits_program(process->record.pid)) return true;
  if (std::exchange(lacks_program, false)) {
    const ProcessPointer present = tasks_.process(process->record.pid);
    if (process->lost_its_pid) process = present;
    if (!process) return false;
    if (process == present && process->program_since <= sample.raw.time) {
      sample.raw.kernel_thread = process->kernel_thread;
      sample.space = process->space;
      sample.task = tasks_.thread_in(process, tid, sample.raw.time).identity_in(process->cgroup);
    }
  }
  const CgroupPath* cgroup = survey_.cgroup_of(*process, tid, sample.raw.time, cgroup_id);
  if (cgroup == nullptr) return true;
  if (const TaskIdentity& task = *sample.task; task.cgroup != *cgroup) {
    sample.task = std::make_shared<TaskIdentity>(
        TaskIdentity{task.pid, tid, task.process_start, task.comm, *cgroup});
  }
  sample.missing.reset();
  return true;
}

}  // namespace oprof
