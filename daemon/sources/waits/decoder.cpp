#include "daemon/sources/waits/decoder.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <iterator>

#include "daemon/bpf/saved_registers.h"
#include "daemon/sources/waits/syscall_names.h"

namespace oprof {
namespace {

constexpr std::size_t kStacklessSize = offsetof(bpf::wait_record, registers);

std::string waker_name(const bpf::wait_key& key) {
  static constexpr const char* kSoftirqs[] = {
      "[tasklet]",     "[timer]",   "[network]",   "[network]", "[block device]",
      "[device poll]", "[tasklet]", "[scheduler]", "[timer]",   "[rcu]"};
  const std::string name(key.waker, strnlen(key.waker, sizeof key.waker));
  switch (key.detail) {
    case bpf::kNotWoken:
      return {};
    case bpf::kWokenByThread:
      return key.waker_tid == 0 ? name : name + ":" + std::to_string(key.waker_tid);
    case bpf::kWokenByTimer:
      return "[timer]";
    case bpf::kWokenByInterrupt:
      return name.empty() ? "[interrupt]" : "[irq " + name + "]";
    default:
      const std::size_t softirq = key.detail - bpf::kWokenBySoftirq;
      return softirq < std::size(kSoftirqs) ? kSoftirqs[softirq] : "[softirq]";
  }
}

// Hands out a whole number in proportion to shares, so that the parts add up to it.
class Apportioner {
 public:
  Apportioner(std::uint64_t whole, double all_shares) : left_(whole), shares_left_(all_shares) {}

  std::uint64_t take(double share, bool last) {
    const double exact = static_cast<double>(left_) * share / std::max(shares_left_, share);
    const std::uint64_t part =
        last ? left_ : std::min(left_, static_cast<std::uint64_t>(std::llround(exact)));
    left_ -= part;
    shares_left_ -= share;
    return part;
  }

 private:
  std::uint64_t left_;
  double shares_left_;
};

double time_share(const bpf::wait_report& wait) {
  return static_cast<double>(std::max<__u64>(wait.share, 1));
}

// A short wait is seldom chosen, so it stands for many.
double count_share(const bpf::wait_report& wait) {
  return time_share(wait) / static_cast<double>(std::max<__u64>(wait.weight, 1));
}

}  // namespace

std::size_t wait_key_size(EventKind kind) {
  return kind == EventKind::kLockWait ? sizeof(bpf::wait_key) : offsetof(bpf::wait_key, frames);
}

WaitDecoder::WaitDecoder(EventKind kind, std::uint64_t register_mask, KernelLocks locks)
    : kind_(kind), register_mask_(register_mask), locks_(std::move(locks)) {}

std::string WaitDecoder::key_bytes(const bpf::wait_key& key) const {
  return {reinterpret_cast<const char*>(&key), wait_key_size(kind_)};
}

void WaitDecoder::add_record(Bytes record, WaitSink& sink) {
  if (record.size() != kStacklessSize && record.size() < sizeof(bpf::wait_record)) {
    sink.lose({LossCause::kMalformed, 1});
    return;
  }
  ByteReader reader(record);
  const bpf::wait_report waits[] = {reader.read<bpf::wait_report>(),
                                    reader.read<bpf::wait_report>()};
  const auto epoch = reader.read<std::uint32_t>();
  for (const bpf::wait_report& wait : waits) {
    if (wait.role == bpf::kExampleWait) {
      examples_.emplace(key_bytes(wait.key), Example{epoch, wait, {record.begin(), record.end()}});
    } else if (wait.role != bpf::kNoWait) {
      emit({.time = static_cast<Nanoseconds>(wait.end),
            .samples = wait.role == bpf::kWholeWait ? 1U : 0U,
            .weight = wait.weight,
            .longest = wait.longest,
            .span = static_cast<Nanoseconds>(wait.weight)},
           wait.key, record, sink);
    }
  }
}

void WaitDecoder::add_total(std::uint32_t epoch, const bpf::wait_key& key,
                            const bpf::wait_total& total, WaitSink& sink) {
  std::vector<const Example*> examples;
  const auto [first, last] = examples_.equal_range(key_bytes(key));
  for (auto entry = first; entry != last; ++entry) {
    if (entry->second.epoch == epoch) examples.push_back(&entry->second);
  }
  if (!examples.empty()) return share_out(examples, total, sink);
  emit({.time = static_cast<Nanoseconds>(total.end),
        .samples = total.count,
        .weight = total.weight,
        .longest = total.longest,
        .span = static_cast<Nanoseconds>(total.end - total.begin)},
       key, {}, sink);
}

void WaitDecoder::share_out(const std::vector<const Example*>& examples,
                            const bpf::wait_total& total, WaitSink& sink) {
  double time_shares = 0;
  double count_shares = 0;
  const Example* longest = examples.front();
  for (const Example* example : examples) {
    time_shares += time_share(example->wait);
    count_shares += count_share(example->wait);
    if (example->wait.weight > longest->wait.weight) longest = example;
  }
  // Each example is one real wait at least.
  const std::uint64_t each = total.count >= examples.size() ? 1 : 0;
  Apportioner time(total.weight, time_shares);
  Apportioner count(total.count - each * examples.size(), count_shares);
  for (const Example* example : examples) {
    const bpf::wait_report& wait = example->wait;
    const bool last = example == examples.back();
    emit({.time = static_cast<Nanoseconds>(wait.end),
          .samples = each + count.take(count_share(wait), last),
          .weight = time.take(time_share(wait), last),
          .longest = example == longest ? total.longest : wait.longest},
         wait.key, example->record, sink);
  }
}

void WaitDecoder::end_epoch(std::uint32_t epoch) {
  std::erase_if(examples_, [&](const auto& entry) { return entry.second.epoch != epoch + 1; });
}

void WaitDecoder::emit(WaitSample sample, const bpf::wait_key& key, Bytes record, WaitSink& sink) {
  if (!with_kernel_ && key.user_ip == 0) return;
  sample.pid = key.pid;
  sample.tid = key.tid;
  sample.cpu = key.cpu;
  sample.labels = labels_of(key);
  set_stack(sample, key, record);
  sink.add(sample);
}

Labels WaitDecoder::labels_of(const bpf::wait_key& key) const {
  if (kind_ == EventKind::kLockWait) return {{kLockKey, locks_.name(key.subject, key.detail)}};
  Labels labels;
  if (kind_ == EventKind::kSyscallTime) {
    labels.emplace_back(kSyscallKey,
                        syscall_name(key.subject, (key.detail & bpf::kCallIs32Bit) != 0));
    if ((key.detail & bpf::kCallFailed) != 0) labels.emplace_back(kFailedKey);
    return labels;
  }
  labels.emplace_back(kStateKey, key.subject == bpf::kOffCpuRunnable ? kRunnableState
                                 : key.subject == bpf::kOffCpuParked ? kParkedState
                                                                     : kBlockedState);
  if (const std::string waker = waker_name(key); !waker.empty())
    labels.emplace_back(kWakerKey, waker);
  return labels;
}

void WaitDecoder::set_stack(WaitSample& sample, const bpf::wait_key& key, Bytes record) {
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
      sample.user_stack = record.subspan(sizeof header);
    }
  }
  if (kind_ == EventKind::kLockWait) {
    const bool whole = !frames_.empty();
    if (!whole) frames_.assign(std::begin(key.frames), std::end(key.frames));
    const std::span<const std::uint64_t> kept = locks_.from_caller(frames_, key.detail);
    const auto end = whole || kept.empty() ? kept.end() : kept.begin() + 1;
    frames_ = std::vector(kept.begin(), end);
  }
  if (!with_kernel_) frames_.clear();
  // Even the innermost frame is a return address, and a leaf is to be inside its instruction.
  if (!frames_.empty()) --frames_.front();
  sample.kernel_frames = frames_;
  if (frames_.empty() && sample.user_registers.empty()) sample.user_ip = key.user_ip;
}

}  // namespace oprof
