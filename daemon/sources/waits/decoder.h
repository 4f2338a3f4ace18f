#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "daemon/sources/waits/wait_emitter.h"
#include "daemon/sources/waits/wait_totals.h"

namespace oprof {

// Turns the records and totals of one event's BPF programs into samples. Whatever the examples,
// the samples add up to exactly the calls, time and bytes that the kernel counted.
class WaitDecoder {
 public:
  // `register_mask` is the layout that the unwinder expects.
  WaitDecoder(EventKind kind, std::uint64_t register_mask, KernelLocks locks = KernelLocks());
  WaitDecoder(const WaitDecoder&) = delete;
  WaitDecoder& operator=(const WaitDecoder&) = delete;

  void leave_out_kernel() { emitter_.leave_out_kernel(); }

  // One record from the ring.
  void add_record(Bytes record, WaitSink& sink);
  // One total of the epoch that is ending.
  void add_total(std::uint32_t epoch, const bpf::wait_key& key, const bpf::wait_total& total,
                 WaitSink& sink) {
    totals_.add_total(epoch, key, total, sink);
  }
  // True if the programs are to get a new name_seed.
  bool end_epoch(std::uint32_t epoch, Nanoseconds now, WaitSink& sink);
  bool take_lost_times() { return totals_.take_lost_times(); }

 private:
  std::shared_ptr<LabelStack> take_waker(const bpf::wait_report& wait);

  WaitEmitter emitter_;
  WaitTotals totals_;
  // Those whose waits have yet to come, by the time of the wake-up and the thread that was woken.
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::shared_ptr<LabelStack>> wakers_;
};

}  // namespace oprof
