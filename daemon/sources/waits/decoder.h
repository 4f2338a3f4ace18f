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
  // One total of the epoch that is ending.
  void add_total(std::uint32_t epoch, const bpf::wait_key& key, const bpf::wait_total& total,
                 WaitSink& sink);
  // True if the programs are to get a new name_seed.
  bool end_epoch(std::uint32_t epoch, Nanoseconds now);

 private:
  struct Example {
    std::uint32_t epoch;
    bpf::wait_report wait;
    std::vector<std::byte> record;
    std::shared_ptr<WakerStack> waker;
  };

  [[nodiscard]] std::string key_bytes(const bpf::wait_key& key) const;
  void share_out(const std::vector<Example*>& examples, const bpf::wait_total& total,
                 WaitSink& sink);
  // `sample` has its amounts and times. `record` may be empty.
  void emit(WaitSample sample, const bpf::wait_key& key, Bytes record, WaitSink& sink);
  void add_waker(const bpf::wait_report& waker, Bytes record, WaitSink& sink);
  std::shared_ptr<WakerStack> take_waker(const bpf::wait_report& wait);
  Labels labels_of(const bpf::wait_key& key);
  void set_stack(WaitSample& sample, const bpf::wait_key& key, Bytes record);

  EventKind kind_;
  std::uint64_t register_mask_;
  KernelLocks locks_;
  bool with_kernel_ = true;
  std::unordered_multimap<std::string, Example> examples_;
  ObjectNames objects_;
  // Those whose waits have yet to come, by the time of the wake-up and the thread that was woken.
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::shared_ptr<WakerStack>> wakers_;

  // What the sample being emitted borrows.
  std::vector<std::uint64_t> frames_;
  std::vector<std::uint64_t> registers_;
};

// The bytes of a wait_key that an event's table uses.
std::size_t wait_key_size(EventKind kind);

}  // namespace oprof
