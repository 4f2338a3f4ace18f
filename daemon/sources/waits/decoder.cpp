#include "daemon/sources/waits/decoder.h"

#include <algorithm>

namespace oprof {
namespace {

// A thread that has not got a CPU this long after its wake-up loses its waker's stack.
constexpr Nanoseconds kLongestWakerLife = 2 * kSecond;

}  // namespace

WaitDecoder::WaitDecoder(EventKind kind, std::uint64_t register_mask, KernelLocks locks)
    : emitter_(kind, register_mask, std::move(locks)), totals_(kind, emitter_) {}

void WaitDecoder::add_record(Bytes record, WaitSink& sink) {
  const bool is_name = ByteReader(record).read<std::uint32_t>() == bpf::kNameMark;
  if (is_name ? !emitter_.objects().add(record)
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
      totals_.add_example({epoch, wait, {record.begin(), record.end()}, take_waker(wait)});
    } else if (wait.role == bpf::kWaker) {
      wakers_[{wait.end, wait.key.waker_tid}] =
          emitter_.emit_for_label(kWakerStackKey, wait, record, sink);
    } else if (wait.role != bpf::kNoWait) {
      emitter_.emit({.time = static_cast<Nanoseconds>(wait.end),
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

std::shared_ptr<LabelStack> WaitDecoder::take_waker(const bpf::wait_report& wait) {
  if (wait.key.subject != bpf::kOffCpuBlocked) return nullptr;
  auto found = wakers_.extract({wait.end, wait.key.tid});
  return found ? std::move(found.mapped()) : nullptr;
}

bool WaitDecoder::end_epoch(std::uint32_t epoch, Nanoseconds now, WaitSink& sink) {
  totals_.end_epoch(epoch, sink);
  wakers_.erase(wakers_.begin(),
                wakers_.lower_bound({std::max<Nanoseconds>(now - kLongestWakerLife, 0), 0}));
  return emitter_.objects().start_afresh_if_full();
}

}  // namespace oprof
