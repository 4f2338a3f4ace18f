#include "daemon/sources/trace/trace_decoder.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "daemon/sources/waits/syscall_names.h"

namespace oprof {
namespace {

static_assert(bpf::kLongEventTime == kLongEvent);

constexpr std::uint16_t kNoTracedCpu = 0xffff;
constexpr std::size_t kMostWakersKnown = 100'000;

std::uint32_t traced_cpu(std::uint32_t cpu) { return cpu >= kNoTracedCpu ? kAnyCpu : cpu; }

// Softirqs are named as in /proc/softirqs, and vectors as their tracepoints.
std::string interrupt_name(unsigned kind, std::uint64_t number, std::string_view device) {
#define OPROF_VECTOR_NAME(name) #name,
  static constexpr const char* kVectors[] = {OPROF_VECTORS(OPROF_VECTOR_NAME)};
  static constexpr const char* kSoftirqNames[] = {
      "HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL", "TASKLET", "SCHED", "HRTIMER", "RCU"};
  if (kind == bpf::kTracedVector && number < std::size(kVectors)) return kVectors[number];
  if (kind == bpf::kTracedSoftirq && number < std::size(kSoftirqNames))
    return kSoftirqNames[number];
  return device.empty() ? std::to_string(number) : std::string(device);
}

}  // namespace

TraceDecoder::TraceDecoder(Options options)
    : options_(options), stacks_(EventKind::kOffCpu, user_register_mask()) {}

const TraceName* TraceDecoder::name_of(TraceKind kind, std::string_view text,
                                       const Labels& labels) {
  return batch_->trace.name(kind, text, labels);
}

void TraceDecoder::add_record(Bytes record, Batch& batch) {
  batch_ = &batch;
  if (record.size() > sizeof(bpf::named_event)) return stacks_.add_record(record, *this);
  ByteReader reader(record);
  const auto event = reader.read<bpf::traced_event>();
  const std::string_view name = text_of(reader.take(reader.remaining()));
  add_event(event, name.substr(0, name.find('\0')));
}

void TraceDecoder::add_event(const bpf::traced_event& event, std::string_view name) {
  TraceRecord record{.end = static_cast<Nanoseconds>(event.end),
                     .duration = static_cast<Nanoseconds>(event.duration),
                     .pid = event.pid,
                     .tid = event.tid,
                     .cpu = traced_cpu(event.cpu),
                     .unfinished = (event.flags & (bpf::kBeganEarlier | bpf::kNotEnded)) != 0,
                     .provisional = provisional_ && (event.flags & bpf::kNotEnded) != 0};
  const auto add_process_event = [&](const char* text, bool has_value) {
    record.name = name_of(TraceKind::kProcess, text);
    record.value = event.value;
    record.has_value = has_value;
    give(event, record);
  };
  switch (event.kind) {
    case bpf::kTracedSyscall:
      return add_syscall(event, record);
    case bpf::kTracedRunning:
      if (running_ == nullptr) running_ = name_of(TraceKind::kRunning, "running");
      record.name = running_;
      return give(event, record);
    case bpf::kTracedOffCpu:
      return add_off_cpu(event, record);
    case bpf::kTracedWakeup:
      return add_wakeup(event, name, record);
    case bpf::kTracedFork:
      return add_process_event(event.number != 0 ? "thread_start" : "process_fork", true);
    case bpf::kTracedExec:
      return add_process_event("process_exec", false);
    case bpf::kTracedExit:
      woken_.erase(event.tid);
      return add_process_event(event.tid == event.pid ? "process_exit" : "thread_exit", true);
    default:
      return add_interrupt(event, name, record);
  }
}

void TraceDecoder::give(const bpf::traced_event& event, const TraceRecord& record) {
  if ((event.flags & bpf::kStackFollows) != 0 && record.duration >= kLongEvent) {
    awaiting_stacks_.emplace(std::pair(static_cast<Nanoseconds>(event.end), event.tid), record);
  } else {
    batch_->trace.records.push_back(record);
  }
}

void TraceDecoder::add(const WaitSample& stack) {
  const auto [first, last] = awaiting_stacks_.equal_range({stack.time, stack.tid});
  for (auto entry = first; entry != last; ++entry) {
    Sample& sample = batch_->samples.emplace_back(to_sample(stack, 0, options_.stack_depth));
    sample.wait.reset();
    sample.traced = std::make_unique<TraceRecord>(entry->second);
  }
  awaiting_stacks_.erase(first, last);
}

void TraceDecoder::add_syscall(const bpf::traced_event& event, TraceRecord record) {
  constexpr std::int64_t kHighestErrno = 4095;
  record.has_value = (event.flags & bpf::kNotEnded) == 0;
  record.value = event.value;
  const bool is_32_bit = (event.flags & bpf::kIs32BitCall) != 0;
  const auto errnum =
      static_cast<int>(event.value < 0 && event.value >= -kHighestErrno ? -event.value : 0);
  const TraceName*& name =
      syscalls_[std::uint64_t{event.number} << 16 | errnum << 1 | (is_32_bit ? 1 : 0)];
  if (name == nullptr) {
    name = name_of(TraceKind::kSyscall, syscall_name(event.number, is_32_bit),
                   errnum == 0 ? Labels() : Labels{{kErrorKey, error_name(errnum)}});
  }
  record.name = name;
  give(event, record);
}

void TraceDecoder::add_off_cpu(const bpf::traced_event& event, TraceRecord record) {
  const Nanoseconds blocked = std::min<Nanoseconds>(event.value, record.duration);
  const Nanoseconds runnable = record.duration - blocked;
  const bool began_earlier = (event.flags & bpf::kBeganEarlier) != 0;
  const bool not_ended = (event.flags & bpf::kNotEnded) != 0;
  const auto woken = woken_.find(event.tid);
  if (blocked > 0) {
    TraceRecord first = record;
    first.end -= runnable;
    first.duration = blocked;
    first.cpu = traced_cpu(event.number);
    first.unfinished = began_earlier || (not_ended && runnable == 0);
    first.name = woken != woken_.end() && runnable > 0 ? woken->second
                                                       : name_of(TraceKind::kBlocked, "blocked");
    give(event, first);
  }
  if (woken != woken_.end() && !not_ended) woken_.erase(woken);
  if (runnable == 0) return;
  if (runnable_ == nullptr) runnable_ = name_of(TraceKind::kRunnable, "runnable");
  record.name = runnable_;
  record.duration = runnable;
  record.unfinished = not_ended || (began_earlier && blocked == 0);
  give(event, record);
}

void TraceDecoder::add_wakeup(const bpf::traced_event& event, std::string_view name,
                              TraceRecord record) {
  const bool by_thread = event.number == bpf::kTracedRunning;
  record.has_value = by_thread && event.value != 0;
  record.value = record.has_value ? event.value : 0;
  // The idle task wakes a thread only on another's behalf.
  const std::string waker = record.has_value ? std::string(name) + ":" + std::to_string(event.value)
                            : by_thread
                                ? "[" + std::string(name) + "]"
                                : "[" + interrupt_name(event.number, event.value, name) + "]";
  if (wakers_.size() == kMostWakersKnown) wakers_.clear();
  auto& [wakeup, blocked] = wakers_[waker];
  if (wakeup == nullptr) {
    wakeup = name_of(TraceKind::kWakeup, "wakeup", {{kWakerKey, waker}});
    blocked = name_of(TraceKind::kBlocked, "blocked", {{kWakerKey, waker}});
  }
  record.name = wakeup;
  woken_[event.tid] = blocked;
  give(event, record);
}

void TraceDecoder::add_interrupt(const bpf::traced_event& event, std::string_view name,
                                 TraceRecord record) {
  const bool is_soft = event.kind == bpf::kTracedSoftirq;
  const bool has_irq = event.kind == bpf::kTracedIrq;
  Interrupt& known = interrupts_[{event.kind, event.number, std::string(name)}];
  if (known.name == nullptr) {
    const std::string text = interrupt_name(event.kind, event.number, name);
    known = {name_of(is_soft ? TraceKind::kSoftirq : TraceKind::kInterrupt, text),
             {{kInterruptKey, text},
              {kInterruptKindKey, is_soft   ? "softirq"
                                  : has_irq ? "irq"
                                            : "vector"}}};
    if (has_irq) known.labels.emplace_back(kIrqKey, std::to_string(event.number));
  }
  if (options_.traces) {
    record.name = known.name;
    record.has_value = has_irq;
    record.value = has_irq ? event.number : 0;
    give(event, record);
  }
  if (!options_.irq_time) return;
  const Nanoseconds own = std::max<Nanoseconds>(record.duration - event.value, 0);
  InterruptSum& sum = interrupt_sums_[{&known, record.cpu, record.pid, record.tid}];
  if (sum.count++ == 0) sum.range.begin = record.end - record.duration;
  sum.range.end = record.end;
  sum.time += own;
  sum.longest = std::max(sum.longest, own);
}

void TraceDecoder::flush(Nanoseconds until, Batch& batch) {
  const auto overdue = awaiting_stacks_.lower_bound({until, 0});
  for (auto entry = awaiting_stacks_.begin(); entry != overdue; ++entry) {
    batch.trace.records.push_back(entry->second);
  }
  awaiting_stacks_.erase(awaiting_stacks_.begin(), overdue);

  for (const auto& [key, sum] : std::exchange(interrupt_sums_, {})) {
    const auto& [interrupt, cpu, pid, tid] = key;
    batch.samples.push_back(to_sample({.time = sum.range.end,
                                       .pid = pid,
                                       .tid = tid,
                                       .cpu = cpu,
                                       .samples = sum.count,
                                       .weight = static_cast<std::uint64_t>(sum.time),
                                       .longest = static_cast<std::uint64_t>(sum.longest),
                                       .span = sum.range.length(),
                                       .labels = interrupt->labels},
                                      options_.irq_time.value_or(0), /*stack_depth=*/0));
  }
}

}  // namespace oprof
