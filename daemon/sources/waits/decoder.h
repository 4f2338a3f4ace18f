#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "daemon/sources/waits/kernel_locks.h"
#include "daemon/sources/waits/object_names.h"
#include "daemon/sources/waits/records.h"
#include "daemon/sources/waits/wait_sample.h"

namespace oprof {

// Turns the records and totals of one event's BPF programs into samples. Whatever the examples,
// the samples add up to exactly the calls, time and bytes that the kernel counted.
class WaitDecoder {
 public:
  // `register_mask` is the layout that the unwinder expects.
  WaitDecoder(EventKind kind, std::uint64_t register_mask, KernelLocks locks = KernelLocks());

  // From now on stacks are their user part alone, and kernel threads are left out.
  void leave_out_kernel() { with_kernel_ = false; }

  // One record from the ring. An example is kept until the totals of its epoch come.
  void add_record(Bytes record, WaitSink& sink);
  // One total of the epoch that is ending. One without an example is kept until that end.
  void add_total(std::uint32_t epoch, const bpf::wait_key& key, const bpf::wait_total& total,
                 WaitSink& sink);
  // True if the programs are to get a new name_seed.
  bool end_epoch(std::uint32_t epoch, Nanoseconds now, WaitSink& sink);

 private:
  struct Example {
    std::uint32_t epoch;
    bpf::wait_report wait;
    std::vector<std::byte> record;
    std::shared_ptr<LabelStack> waker;
  };

  // Totals of an epoch that differ only in their object and their CPU.
  struct Pool {
    std::vector<std::pair<bpf::wait_key, bpf::wait_total>> borrowers;
    std::vector<const Example*> lenders;
    std::vector<const Example*> first_waits;  // Of their totals. They lend if no others can.
  };

  [[nodiscard]] std::string key_bytes(const bpf::wait_key& key) const;
  void share_out(const std::vector<Example*>& examples, const bpf::wait_total& total,
                 WaitSink& sink);
  Pool& pool_of(bpf::wait_key key);
  void offer_to_lend(const std::vector<Example*>& examples);
  void lend_stacks(const Pool& pool, WaitSink& sink);
  // `sample` has its amounts and times. `record` may be empty.
  void emit(WaitSample sample, const bpf::wait_key& key, Bytes record, WaitSink& sink);
  std::shared_ptr<LabelStack> emit_for_label(std::string_view key, const bpf::wait_report& wait,
                                             Bytes record, WaitSink& sink);
  std::shared_ptr<LabelStack> take_waker(const bpf::wait_report& wait);
  Labels labels_of(const bpf::wait_key& key);
  void set_stack(WaitSample& sample, const bpf::wait_key& key, Bytes record);

  EventKind kind_;
  std::uint64_t register_mask_;
  KernelLocks locks_;
  bool with_kernel_ = true;
  std::unordered_multimap<std::string, Example> examples_;
  std::map<std::string, Pool> pools_;
  ObjectNames objects_;
  // Those whose waits have yet to come, by the time of the wake-up and the thread that was woken.
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::shared_ptr<LabelStack>> wakers_;

  // What the sample being emitted borrows.
  std::vector<std::uint64_t> frames_;
  std::vector<std::uint64_t> registers_;
};

// The bytes of a wait_key that an event's table uses.
std::size_t wait_key_size(EventKind kind);

}  // namespace oprof
