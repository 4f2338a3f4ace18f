#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "daemon/sources/waits/kernel_locks.h"
#include "daemon/sources/waits/object_names.h"
#include "daemon/sources/waits/records.h"
#include "daemon/sources/waits/wait_sample.h"

namespace oprof {

constexpr std::size_t kStacklessSize = offsetof(bpf::wait_record, registers);

// Gives a sample the thread, labels and stack of a wait's key and record, and hands it on.
class WaitEmitter {
 public:
  // `register_mask` is the layout that the unwinder expects.
  WaitEmitter(EventKind kind, std::uint64_t register_mask, KernelLocks locks);

  // From now on stacks are their user part alone, and kernel threads are left out.
  void leave_out_kernel() { with_kernel_ = false; }
  ObjectNames& objects() { return objects_; }

  // `sample` has its amounts and times. `record` may be empty.
  void emit(WaitSample sample, const bpf::wait_key& key, Bytes record, WaitSink& sink);
  // A stack that counts for nothing, and is the value of other samples' label `key`.
  std::shared_ptr<LabelStack> emit_for_label(std::string_view key, const bpf::wait_report& wait,
                                             Bytes record, WaitSink& sink);

 private:
  Labels labels_of(const bpf::wait_key& key);
  void set_stack(WaitSample& sample, const bpf::wait_key& key, Bytes record);

  EventKind kind_;
  std::uint64_t register_mask_;
  KernelLocks locks_;
  bool with_kernel_ = true;
  ObjectNames objects_;

  // What the sample being emitted borrows.
  std::vector<std::uint64_t> frames_;
  std::vector<std::uint64_t> registers_;
};

}  // namespace oprof
