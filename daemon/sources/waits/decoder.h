#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/sources/waits/kernel_locks.h"
#include "daemon/sources/waits/records.h"
#include "daemon/sources/waits/wait_sample.h"

namespace oprof {

// Turns the records and totals of one event's BPF programs into samples. Whatever the examples,
// the samples add up to exactly the calls and time that the kernel counted.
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
  void end_epoch(std::uint32_t epoch);

 private:
  struct Example {
    std::uint32_t epoch;
    bpf::wait_report wait;
    std::vector<std::byte> record;
  };

  [[nodiscard]] std::string key_bytes(const bpf::wait_key& key) const;
  void share_out(const std::vector<const Example*>& examples, const bpf::wait_total& total,
                 WaitSink& sink);
  // `sample` has its amounts and times. `record` may be empty.
  void emit(WaitSample sample, const bpf::wait_key& key, Bytes record, WaitSink& sink);
  [[nodiscard]] Labels labels_of(const bpf::wait_key& key) const;
  void set_stack(WaitSample& sample, const bpf::wait_key& key, Bytes record);

  EventKind kind_;
  std::uint64_t register_mask_;
  KernelLocks locks_;
  bool with_kernel_ = true;
  std::unordered_multimap<std::string, Example> examples_;

  // What the sample being emitted borrows.
  std::vector<std::uint64_t> frames_;
  std::vector<std::uint64_t> registers_;
};

// The bytes of a wait_key that an event's table uses.
std::size_t wait_key_size(EventKind kind);

}  // namespace oprof
