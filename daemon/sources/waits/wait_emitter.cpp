#include "daemon/sources/waits/wait_emitter.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <string>
#include <utility>

#include "daemon/bpf/saved_registers.h"
#include "daemon/sources/waits/syscall_names.h"

namespace oprof {
namespace {

std::string waker_name(const bpf::wait_key& key) {
  static constexpr const char* kSoftirqs[] = {
      "[tasklet]",     "[timer]",   "[network]",   "[network]", "[block device]",
      "[device poll]", "[tasklet]", "[scheduler]", "[timer]",   "[rcu]"};
  const std::string name(key.waker, strnlen(key.waker, sizeof key.waker));
  switch (key.detail) {
    case bpf::kWokenByThread:
      return key.waker_tid == 0 ? name : name + ":" + std::to_string(key.waker_tid);
    case bpf::kWokenByTimer:
      return "[timer]";
    case bpf::kWokenByInterrupt:
      return name.empty() ? "[interrupt]" : "[irq " + name + "]";
    case bpf::kWokenUnseen:
      return "[unknown]";
    default:
      const std::size_t softirq = key.detail - bpf::kWokenBySoftirq;
      return softirq < std::size(kSoftirqs) ? kSoftirqs[softirq] : "[softirq]";
  }
}

}  // namespace

WaitEmitter::WaitEmitter(EventKind kind, std::uint64_t register_mask, KernelLocks locks)
    : kind_(kind), register_mask_(register_mask), locks_(std::move(locks)) {}

void WaitEmitter::emit(WaitSample sample, const bpf::wait_key& key, Bytes record, WaitSink& sink) {
  if (!with_kernel_ && key.user_ip == 0) return;
  sample.pid = key.pid;
  sample.tid = key.tid;
  sample.cpu = key.cpu;
  sample.labels = labels_of(key);
  sample.wrote = is_io(kind_) && (key.detail & bpf::kCallWrote) != 0;
  if (key.object >> bpf::kTagShift == bpf::kFutexTag) sample.futex = key.object;
  set_stack(sample, key, record);
  sink.add(sample);
}

std::shared_ptr<LabelStack> WaitEmitter::emit_for_label(std::string_view key,
                                                        const bpf::wait_report& wait, Bytes record,
                                                        WaitSink& sink) {
  auto stack = std::make_shared<LabelStack>(LabelStack{key});
  // However the sample ends, nothing waits for it after that.
  WaitSample sample{.time = static_cast<Nanoseconds>(wait.end),
                    .pid = wait.key.pid,
                    .tid = wait.key.tid,
                    .cpu = wait.key.cpu,
                    .samples = 0,
                    .stack_label = {stack.get(), [stack](LabelStack*) { stack->is_coming = true; }},
                    .is_for_label = true};
  set_stack(sample, wait.key, record);
  sink.add(sample);
  return stack;
}

Labels WaitEmitter::labels_of(const bpf::wait_key& key) {
  if (kind_ == EventKind::kLockWait) return {{kLockKey, locks_.name(key.subject, key.detail)}};
  Labels labels;
  if (kind_ != EventKind::kOffCpu) {
    labels.emplace_back(kSyscallKey,
                        syscall_name(key.subject, (key.detail & bpf::kCallIs32Bit) != 0));
    if (const int errnum = static_cast<int>(key.detail >> bpf::kErrnoShift)) {
      labels.emplace_back(kErrorKey, error_name(errnum));
    } else if ((key.detail & bpf::kCallFailed) != 0) {
      labels.emplace_back(kFailedKey);
    }
  } else if (key.subject == bpf::kOffCpuRunnable) {
    labels.emplace_back(kStateKey, kRunnableState);
    if (key.detail == bpf::kHeldByQuota) {
      labels.emplace_back(kCpuHolderKey, "[cgroup quota]");
    } else if (key.detail != bpf::kNotWoken) {
      labels.emplace_back(kCpuHolderKey, key.waker[0] == '\0' ? "[idle]" : waker_name(key));
    }
  } else {
    labels.emplace_back(kStateKey,
                        key.subject == bpf::kOffCpuParked ? kParkedState : kBlockedState);
    if (key.detail != bpf::kNotWoken) labels.emplace_back(kWakerKey, waker_name(key));
  }
  if (key.object != 0) labels.emplace_back(kObjectKey, objects_.name_of(key.object));
  return labels;
}

void WaitEmitter::set_stack(WaitSample& sample, const bpf::wait_key& key, Bytes record) {
  frames_.clear();
  if (record.size() >= sizeof(bpf::wait_record)) {
    ByteReader reader(record);
    const auto header = reader.read<bpf::wait_record>();
    const __u64* frames = header.kernel_frames;
    frames_.assign(frames, frames + std::min<__u32>(header.kernel_frame_count, bpf::kKernelFrames));
    if (key.user_ip != 0) {
      sample_registers(header.registers, register_mask_, registers_);
      sample.user_registers = registers_;
      sample.user_is_32_bit = runs_32_bit_code(header.registers);
      const Bytes copied = record.subspan(sizeof header);
      if (header.script_bytes <= copied.size()) sample.script = copied.last(header.script_bytes);
      sample.user_stack = copied.first(copied.size() - sample.script.size());
      sample.stack_gaps = header.gaps;
    }
  }
  if (kind_ == EventKind::kLockWait) {
    const bool whole = !frames_.empty();
    if (!whole) frames_.assign(std::begin(key.frames), std::end(key.frames));
    const std::span<const std::uint64_t> kept = locks_.from_caller(frames_, key.detail);
    const auto end = whole || kept.empty() ? kept.end() : kept.begin() + 1;
    frames_ = std::vector(kept.begin(), end);
    sample.lacks_callers = !whole && sample.user_registers.empty();
  }
  if (!with_kernel_) frames_.clear();
  // Even the innermost frame is a return address, and a leaf is to be inside its instruction.
  if (!frames_.empty()) --frames_.front();
  sample.kernel_frames = frames_;
  if (frames_.empty() && sample.user_registers.empty()) sample.user_ip = key.user_ip;
}

}  // namespace oprof
