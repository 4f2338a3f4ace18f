#include "daemon/sources/waits/decoder.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <iterator>
#include <utility>

#include "daemon/bpf/saved_registers.h"
#include "daemon/sources/waits/stack_lending.h"
#include "daemon/sources/waits/syscall_names.h"

namespace oprof {
namespace {

constexpr std::size_t kStacklessSize = offsetof(bpf::wait_record, registers);
// A thread that has not got a CPU this long after its wake-up loses its waker's stack.
constexpr Nanoseconds kLongestWakerLife = 2 * kSecond;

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

double byte_share(const bpf::wait_report& wait) {
  return count_share(wait) * static_cast<double>(std::max<__u64>(wait.bytes, 1));
}

}  // namespace

std::size_t wait_key_size(EventKind kind) {
  if (kind == EventKind::kSyscallTime) return offsetof(bpf::wait_key, object);
  if (is_io(kind)) return offsetof(bpf::wait_key, waker);
  return kind == EventKind::kOffCpu ? offsetof(bpf::wait_key, frames) : sizeof(bpf::wait_key);
}

WaitDecoder::WaitDecoder(EventKind kind, std::uint64_t register_mask, KernelLocks locks)
    : kind_(kind), register_mask_(register_mask), locks_(std::move(locks)) {}

std::string WaitDecoder::key_bytes(const bpf::wait_key& key) const {
  return {reinterpret_cast<const char*>(&key), wait_key_size(kind_)};
}

void WaitDecoder::add_record(Bytes record, WaitSink& sink) {
  const bool is_name = ByteReader(record).read<std::uint32_t>() == bpf::kNameMark;
  if (is_name ? !objects_.add(record)
              : record.size() != kStacklessSize && record.size() < sizeof(bpf::wait_record)) {
    return sink.lose({LossCause::kMalformed, 1});
  }
  if (is_name) return;
  ByteReader reader(record);
  const bpf::wait_report waits[] = {reader.read<bpf::wait_report>(),
                                    reader.read<bpf::wait_report>()};
  const auto epoch = reader.read<std::uint32_t>();
  for (const bpf::wait_report& wait : waits) {
    if (wait.role == bpf::kExampleWait) {
      examples_.emplace(key_bytes(wait.key),
                        Example{epoch, wait, {record.begin(), record.end()}, take_waker(wait)});
    } else if (wait.role == bpf::kWaker) {
      wakers_[{wait.end, wait.key.waker_tid}] = emit_for_label(kWakerStackKey, wait, record, sink);
    } else if (wait.role != bpf::kNoWait) {
      emit({.time = static_cast<Nanoseconds>(wait.end),
            .samples = wait.role == bpf::kWholeWait ? 1U : 0U,
            .weight = wait.weight,
            .longest = wait.longest,
            .span = static_cast<Nanoseconds>(wait.weight),
            .bytes = wait.bytes,
            .stack_label = take_waker(wait)},
           wait.key, record, sink);
    }
  }
}

std::shared_ptr<LabelStack> WaitDecoder::emit_for_label(std::string_view key,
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

std::shared_ptr<LabelStack> WaitDecoder::take_waker(const bpf::wait_report& wait) {
  if (wait.key.subject != bpf::kOffCpuBlocked) return nullptr;
  auto found = wakers_.extract({wait.end, wait.key.tid});
  return found ? std::move(found.mapped()) : nullptr;
}

void WaitDecoder::add_total(std::uint32_t epoch, const bpf::wait_key& key,
                            const bpf::wait_total& total, WaitSink& sink) {
  std::vector<Example*> examples;
  const auto [first, last] = examples_.equal_range(key_bytes(key));
  for (auto entry = first; entry != last; ++entry) {
    if (entry->second.epoch == epoch) examples.push_back(&entry->second);
  }
  if (examples.empty()) {
    pool_of(key).borrowers.emplace_back(key, total);
    return;
  }
  offer_to_lend(examples);
  share_out(examples, total, sink);
}

// By chance, as much time gets no example as gets just one (Good and Turing's estimate). So those
// stand for it fairly, which the many of a busy object would not.
void WaitDecoder::offer_to_lend(const std::vector<Example*>& examples) {
  const auto is_by_chance = [](const Example* each) {
    return each->wait.share > each->wait.weight;
  };
  const auto by_chance = std::ranges::count_if(examples, is_by_chance);
  if (by_chance > 1) return;
  const Example* lone =
      by_chance == 1 ? *std::ranges::find_if(examples, is_by_chance) : examples[0];
  Pool& pool = pool_of(lone->wait.key);
  (by_chance == 1 ? pool.lenders : pool.first_waits).push_back(lone);
}

WaitDecoder::Pool& WaitDecoder::pool_of(bpf::wait_key key) {
  key.object = key.cpu = 0;
  return pools_[key_bytes(key)];
}

void WaitDecoder::lend_stacks(const Pool& pool, WaitSink& sink) {
  const std::vector<const Example*>& examples =
      pool.lenders.empty() ? pool.first_waits : pool.lenders;
  std::vector<ShortWaits> borrowers;
  std::vector<ShortWaits> lenders;
  borrowers.reserve(pool.borrowers.size());
  lenders.reserve(examples.size());
  for (const auto& [key, total] : pool.borrowers) {
    borrowers.push_back({total.weight, total.weight / std::max<__u64>(total.count, 1)});
  }
  for (const Example* lender : examples)
    lenders.push_back({lender->wait.share, lender->wait.weight});
  const std::vector<std::size_t> chosen =
      lenders.empty() ? std::vector<std::size_t>() : match_lenders(borrowers, lenders);
  std::vector<std::shared_ptr<LabelStack>> stacks(lenders.size());
  for (std::size_t at = 0; at < borrowers.size(); ++at) {
    const auto& [key, total] = pool.borrowers[at];
    WaitSample sample{.time = static_cast<Nanoseconds>(total.end),
                      .samples = total.count,
                      .weight = total.weight,
                      .longest = total.longest,
                      .span = static_cast<Nanoseconds>(total.end - total.begin),
                      .bytes = total.bytes};
    // An example that lost its stack leaves its share without one.
    if (!chosen.empty() && examples[chosen[at]]->record.size() != kStacklessSize) {
      const Example& lender = *examples[chosen[at]];
      std::shared_ptr<LabelStack>& stack = stacks[chosen[at]];
      if (!stack) stack = emit_for_label(kBorrowedStackKey, lender.wait, lender.record, sink);
      sample.stack_label = stack;
      // Samples are taken in order of time. This moves it by half a tick at most.
      sample.time = std::max(sample.time, static_cast<Nanoseconds>(lender.wait.end));
    }
    emit(std::move(sample), key, {}, sink);
  }
}

void WaitDecoder::share_out(const std::vector<Example*>& examples, const bpf::wait_total& total,
                            WaitSink& sink) {
  double time_shares = 0;
  double count_shares = 0;
  double byte_shares = 0;
  const Example* longest = examples.front();
  for (const Example* example : examples) {
    time_shares += time_share(example->wait);
    count_shares += count_share(example->wait);
    byte_shares += byte_share(example->wait);
    if (example->wait.weight > longest->wait.weight) longest = example;
  }
  // Each example is one real wait at least.
  const std::uint64_t each = total.count >= examples.size() ? 1 : 0;
  Apportioner time(total.weight, time_shares);
  Apportioner count(total.count - each * examples.size(), count_shares);
  Apportioner bytes(total.bytes, byte_shares);
  for (Example* example : examples) {
    const bpf::wait_report& wait = example->wait;
    const bool last = example == examples.back();
    emit({.time = static_cast<Nanoseconds>(wait.end),
          .samples = each + count.take(count_share(wait), last),
          .weight = time.take(time_share(wait), last),
          .longest = example == longest ? total.longest : wait.longest,
          .bytes = bytes.take(byte_share(wait), last),
          .stack_label = std::move(example->waker)},
         wait.key, example->record, sink);
  }
}

bool WaitDecoder::end_epoch(std::uint32_t epoch, Nanoseconds now, WaitSink& sink) {
  for (const auto& [key, pool] : std::exchange(pools_, {})) lend_stacks(pool, sink);
  std::erase_if(examples_, [&](const auto& entry) { return entry.second.epoch != epoch + 1; });
  wakers_.erase(wakers_.begin(),
                wakers_.lower_bound({std::max<Nanoseconds>(now - kLongestWakerLife, 0), 0}));
  return objects_.start_afresh_if_full();
}

void WaitDecoder::emit(WaitSample sample, const bpf::wait_key& key, Bytes record, WaitSink& sink) {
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

Labels WaitDecoder::labels_of(const bpf::wait_key& key) {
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
    if (key.detail != bpf::kNotWoken) {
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
