#include "daemon/pipeline/pipeline.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "libop/base/prefetch.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::size_t kMostJobsAtOnce = 4096;
constexpr std::size_t kJobsPerPiece = 32;
// Fewer than this are done sooner than another thread would wake.
constexpr std::size_t kFewestJobsToShare = 8 * kJobsPerPiece;
constexpr std::ptrdiff_t kRecordsAhead = 16;
// As samples pile up waiting for images, first large stacks are dropped, then all, then samples.
constexpr std::size_t kLargeStack = 16 << 10;
constexpr std::size_t kWaitingLargeStackBytes = 20 << 20;
constexpr std::size_t kWaitingStackBytes = 28 << 20;
constexpr std::size_t kWaitingBytes = 48 << 20;

MapRecord for_registry(const MmapRecord& map, Nanoseconds time, std::string_view build_id) {
  return {.time = time,
          .pid = map.pid,
          .tid = map.tid,
          .start = map.start,
          .length = map.length,
          .file_offset = map.file_offset,
          .device_major = map.device_major,
          .device_minor = map.device_minor,
          .inode = map.inode,
          .generation = map.generation,
          .path = map.path,
          .build_id = build_id};
}

std::uint64_t program_counter(std::span<const std::uint64_t> registers) {
#if defined(__aarch64__)
  constexpr unsigned kBit = 32;  // PERF_REG_ARM64_PC
#else
  constexpr unsigned kBit = 8;  // PERF_REG_X86_IP
#endif
  const auto index = static_cast<std::size_t>(
      std::popcount(user_register_mask() & ((std::uint64_t{1} << kBit) - 1)));
  return index < registers.size() ? registers[index] : 0;
}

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

Pipeline::Pipeline(PipelineConfig config)
    : pid_zero_is_idle_(config.tasks.pid_zero_is_idle),
      images_(std::move(config.images)),
      tasks_(connect(std::move(config.tasks))),
      pool_(config.workers),
      waiting_scale_(config.workers + 1) {
  unwinders_.emplace_back(images_);
}

TaskTableConfig Pipeline::connect(TaskTableConfig config) {
  config.notice_mapping = [this](const MmapRecord& map, Nanoseconds time) {
    return images_.notice(for_registry(map, time, to_hex(map.build_id)));
  };
  config.program_ended = [this](std::uint32_t pid) { images_.process_ended(pid); };
  return config;
}

void Pipeline::set_clock_offset(WallTime offset) {
  tasks_.set_clock_offset(offset);
  counts_.set_clock_offset(offset);
}

void Pipeline::consume(std::vector<RecordRef>& records, Nanoseconds horizon,
                       BatchAccounts accounts) {
  advance_to(horizon);
  sort_by_time(records);
  tasks_.begin_batch({records, horizon, accounts, /*has_all_samples=*/injected_events_.empty()});
  std::stable_sort(injected_.begin(), injected_.end(), [](const Injected& a, const Injected& b) {
    return a.job.raw.time < b.job.raw.time;
  });
  auto injected = injected_.begin();
  const auto take_injected_until = [&](Nanoseconds time) {
    for (; injected != injected_.end() && injected->job.raw.time <= time; ++injected) {
      Job& job = injected->job;
      if (TrackedThread* thread =
              tasks_.locate(job.raw.pid, injected->tid, job.cpu, job.raw.time)) {
        enqueue(std::move(job), *thread, 0);
      }
    }
  };
  for (const RecordRef& record : records) {
    if (&records.back() - &record >= kRecordsAhead) prefetch_record((&record)[kRecordsAhead].bytes);
    take_injected_until(record.time);
    if (!take(record, horizon))
      counts_.lose({LossCause::kMalformed, 1}, {record.time, record.time});
  }
  take_injected_until(horizon);
  injected_.erase(injected_.begin(), injected);
  run_jobs(/*patient=*/true);
  images_.dispatch();
}

bool Pipeline::take(const RecordRef& record, Nanoseconds horizon) {
  if (record.bytes.empty()) {
    tasks_.on_overflow(horizon);
    return true;
  }
  const Nanoseconds time = record.time;
  const perf_event_attr& attr = record.stream->attr;
  const perf_event_header header = header_of(record.bytes);
  switch (header.type) {
    case PERF_RECORD_SAMPLE:
      return if_decoded(decode_sample(record.bytes, attr),
                        [&](const SampleRecord& sample) { take_sample(sample, record); });
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      return if_decoded(decode_mmap(record.bytes),
                        [&](const MmapRecord& map) { take_mmap(map, time); });
    case PERF_RECORD_COMM:
      return if_decoded(decode_comm(record.bytes),
                        [&](const CommRecord& comm) { tasks_.on_comm(comm, time); });
    case PERF_RECORD_FORK:
      return if_decoded(decode_life(record.bytes), [&](const LifeRecord& fork) {
        tasks_.on_fork(fork, time, /*copies_parent=*/!(header.misc & PERF_RECORD_MISC_FORK_EXEC));
      });
    case PERF_RECORD_EXIT:
      return if_decoded(decode_life(record.bytes), [&](const LifeRecord& exit) {
        tasks_.on_exit(exit, time, cpu_of(record.bytes, attr));
      });
    case PERF_RECORD_KSYMBOL:
      return if_decoded(decode_ksymbol(record.bytes), [&](const KsymbolRecord& symbol) {
        images_.notice(KernelSymbolRecord{time, symbol.address, symbol.length, symbol.bpf,
                                          symbol.removed, symbol.name});
      });
    case PERF_RECORD_THROTTLE:
      throttles_.on_throttle(record.stream->event, cpu_of(record.bytes, attr), time);
      return true;
    case PERF_RECORD_UNTHROTTLE:
      counts_.lose(
          {LossCause::kThrottled,
           throttles_.on_unthrottle(record.stream->event, cpu_of(record.bytes, attr), time)},
          {time, time});
      return true;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES: {
      const Nanoseconds since =
          throttles_.last_sample(record.stream->event, cpu_of(record.bytes, attr));
      counts_.lose({LossCause::kRingFull, decode_lost(record.bytes)},
                   {since != 0 ? since : time, time});
      return true;
    }
    default:
      return true;
  }
}

void Pipeline::take_sample(const SampleRecord& sample, const RecordRef& record) {
  const Event& event = counts_.event(record.stream->event);
  const std::uint64_t weight = throttles_.on_sample(record.stream->event, sample.cpu, sample.tid,
                                                    record.time, sample.period);
  // Counters cannot leave idle time out by themselves. A probe that fires then is still wanted.
  const bool idle = sample.pid == 0 && pid_zero_is_idle_;
  if (idle && !keep_idle_ && event.kind == EventKind::kHardware) return;
  TrackedThread* thread = tasks_.locate(sample.pid, sample.tid, sample.cpu, record.time);
  if (thread == nullptr) return;

  Job job{.raw = {.time = record.time, .pid = thread->process->record.pid},
          .event = record.stream->event,
          .cpu = sample.cpu,
          .weight = weight,
          .tells_time_only = event.kind == EventKind::kCpuClock};
  // A guest's addresses mean nothing here: its time is its hypervisor thread's, at no address.
  if (!sample.in_guest) {
    job.raw.ip = sample.ip;
    job.raw.in_kernel = sample.in_kernel;
    job.raw.stack_depth = event.stack_depth;
    job.raw.callchain = sample.callchain;
    job.raw.register_abi = sample.register_abi;
    job.raw.register_mask = record.stream->attr.sample_regs_user;
    job.raw.registers = sample.registers;
    job.raw.stack = sample.stack;
    if (!sample.in_kernel && thread->process->space.find(sample.ip) == nullptr) {
      tasks_.seek_mapping(*thread, sample.ip, record.time);
    }
    // A reaped task has no id, and which thread it was is only likely.
    if (sample.in_kernel && sample.stack.empty() && sample.tid == thread->tid) {
      supply_exit_stack(job, *thread);
    }
  }
  enqueue(std::move(job), *thread, sample.cgroup);
}

void Pipeline::supply_exit_stack(Job& job, TrackedThread& thread) {
  RawSample& raw = job.raw;
  if (raw.stack_depth == 0 || thread.process->kernel_thread || !exit_stacks_) return;
  if (!thread.exit_stack) {
    thread.exit_stack = exit_stacks_->find(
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
  job.stack_is_from_exit = true;
  job.detach(/*keep_stack=*/true);
}

void Pipeline::take_mmap(const MmapRecord& map, Nanoseconds time) {
  if (map.pid == kNoTask) {
    images_.notice(for_registry(map, time, to_hex(map.build_id)));
    return;
  }
  const TrackedProcess* started = tasks_.on_mmap(map, time);
  if (started == nullptr) return;
  std::erase_if(jobs_in_exec_, [&](std::size_t index) {
    if (jobs_[index].raw.pid != map.pid) return false;
    jobs_[index].space = started->space;
    return true;
  });
}

void Pipeline::add(const InjectedSample& sample) {
  const std::uint32_t event = injected_events_.at(sample.event);
  const bool in_kernel = !sample.kernel_frames.empty();
  const bool has_registers = !sample.user_registers.empty();
  std::vector<std::uint64_t> callchain;
  if (in_kernel) {
    callchain.push_back(PERF_CONTEXT_KERNEL);
    callchain.insert(callchain.end(), sample.kernel_frames.begin(), sample.kernel_frames.end());
  }
  if (!sample.user_frames.empty()) {
    callchain.push_back(PERF_CONTEXT_USER);
    callchain.insert(callchain.end(), sample.user_frames.begin(), sample.user_frames.end());
  }
  const bool has_stack = has_registers || !callchain.empty();
  Job job{.raw = {.time = sample.time,
                  .pid = sample.pid,
                  .ip = in_kernel ? sample.kernel_frames[0] : sample.user_ip,
                  .in_kernel = in_kernel,
                  .stack_depth = has_stack ? counts_.event(event).stack_depth : 0,
                  .callchain = callchain,
                  .register_mask = user_register_mask(),
                  .registers = sample.user_registers,
                  .stack = sample.user_stack},
          .event = event,
          .cpu = sample.cpu,
          .weight = sample.weight};
  if (has_registers) {
    job.raw.register_abi =
        sample.user_is_32_bit ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    if (!in_kernel) job.raw.ip = program_counter(sample.user_registers);
  }
  job.wait = std::make_unique<WaitDetail>(
      WaitDetail{sample.samples, sample.longest, sample.span, std::string(sample.subject),
                 std::string(sample.peer), sample.failed, job.raw.ip != 0});
  job.detach(/*keep_stack=*/job.raw.stack_depth != 0);
  injected_.push_back({std::move(job), sample.tid});
}

void Pipeline::enqueue(Job job, TrackedThread& thread, std::uint64_t cgroup_id) {
  const TrackedProcess& process = *thread.process;
  job.raw.kernel_thread = process.kernel_thread;
  job.space = process.space;
  job.task = tasks_.identify(thread, job.raw.time, cgroup_id);
  if (process.space.empty() && !process.kernel_thread) jobs_in_exec_.push_back(jobs_.size());
  jobs_.push_back(std::move(job));
  // With nobody to share them, they are best done while their records are in the cache.
  const bool at_once = pool_.most_threads() == 0 && jobs_in_exec_.empty();
  if (jobs_.size() >= (at_once ? kJobsPerPiece : kMostJobsAtOnce)) run_jobs(/*patient=*/true);
}

void Pipeline::unwind(unsigned worker, std::span<const Job> jobs, std::span<Unwinding> unwound,
                      bool patient) {
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    unwound[index].sample = &jobs[index].raw;
    unwound[index].space = &jobs[index].space;
  }
  unwinders_[worker].unwind(unwound, patient);
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    if (jobs[index].raw.time > held_after_) unwound[index].ready = false;
    StackEnd& end = unwound[index].frames.end;
    if (end != StackEnd::kCopyEnded) continue;
    // The kernel's copy is not to blame for these. In the first, an image took too long to read.
    if (jobs[index].stack_was_dropped) end = StackEnd::kImageUnread;
    if (jobs[index].stack_is_from_exit) end = StackEnd::kNoUserState;
  }
}

void Pipeline::count_or_hold(std::span<Job> jobs, std::span<const Unwinding> unwound) {
  counts_.add(jobs, unwound);
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    if (!unwound[index].ready) hold(std::move(jobs[index]));
  }
}

void Pipeline::run_jobs(bool patient) {
  jobs_in_exec_.clear();
  const bool shared = pool_.most_threads() != 0 && jobs_.size() >= kFewestJobsToShare;
  unwound_.resize(std::max(unwound_.size(), shared ? jobs_.size() : kJobsPerPiece));
  const auto jobs_of = [&](std::size_t piece) {
    const std::size_t first = piece * kJobsPerPiece;
    return std::span(jobs_).subspan(first, std::min(kJobsPerPiece, jobs_.size() - first));
  };
  const auto results_of = [&](std::size_t piece) {
    return std::span(unwound_).subspan(shared ? piece * kJobsPerPiece : 0, jobs_of(piece).size());
  };
  const auto work = [&](unsigned worker, std::size_t piece) {
    unwind(worker, jobs_of(piece), results_of(piece), patient);
  };
  const auto finish = [&](std::size_t piece) { count_or_hold(jobs_of(piece), results_of(piece)); };

  const std::size_t pieces = (jobs_.size() + kJobsPerPiece - 1) / kJobsPerPiece;
  if (shared) {
    while (unwinders_.size() <= pool_.most_threads()) unwinders_.emplace_back(images_);
    pool_.run(pieces, work, finish);
  } else {
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      work(0, piece);
      finish(piece);
    }
  }
  jobs_.clear();
}

void Pipeline::hold(Job job) {
  if (waiting_bytes_ > waiting_scale_ * kWaitingBytes) return counts_.lose(job);
  const std::size_t room =
      waiting_scale_ *
      (job.raw.stack.size() > kLargeStack ? kWaitingLargeStackBytes : kWaitingStackBytes);
  if (!job.own_words) job.detach(/*keep_stack=*/waiting_bytes_ < room);
  waiting_bytes_ += job.held_bytes();
  waiting_.push_back(std::move(job));
}

bool Pipeline::has_waiting(Nanoseconds before) const {
  return std::any_of(waiting_.begin(), waiting_.end(),
                     [&](const Job& job) { return job.raw.time <= before; });
}

void Pipeline::retry(bool patient) {
  images_.clear_ready();
  waiting_bytes_ = 0;
  for (Job& job : std::exchange(waiting_, {})) {
    jobs_.push_back(std::move(job));
    if (jobs_.size() >= kMostJobsAtOnce) run_jobs(patient);
  }
  run_jobs(patient);
  images_.dispatch();
}

}  // namespace oprof
