// Runs BPF in the interrupt of each sample, to capture what will have changed by the time that we
// see it. The programs' records stand just before the sample in its ring.
//
// While an event has a program of its own, the kernel silently drops each sample that lands in
// another tracing program or in a call on a BPF map. So timers are given none: ours runs at the
// tracepoint that precedes every timer, and knows them by a mark in their attr. Other events get
// one if they do not fire there, or if their samples carry a count that shows what is missing.
#pragma once

#include <linux/perf_event.h>
#include <linux/types.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "daemon/bpf/bpf_object.h"
#include "libop/base/time.h"

namespace oprof {

namespace bpf {
#include "daemon/bpf/programs/capture_layouts.h"
}

// Safe on any thread.
class SampleHook {
 public:
  // The process's one hook, which lasts while somebody holds it. Null before Linux 5.17, and
  // without BTF or privilege.
  static std::shared_ptr<SampleHook> shared();
  SampleHook();

  // Loads an object that was made with CHAINED_SAMPLE_PROGRAMS, and from then on runs it for each
  // sample. Throws Error. There is room for one.
  void chain(BpfObject& object);

  // For an event that is to have captures: before it is opened, and after.
  void mark(perf_event_attr& attr) const;
  void attach(const perf_event_attr& attr, int event_fd);

  // Has that CPU's records written through a PERF_COUNT_SW_BPF_OUTPUT event, in place of any
  // earlier one. At most `room` bytes of stacks will wait in its ring.
  void connect(int cpu, int output_fd, std::uint64_t room, std::uint32_t sample_copy);
  // These two do nothing once another event has taken its place.
  void disconnect(int cpu, int output_fd);
  void add_room(int cpu, int output_fd, std::int64_t bytes);

  // Captures can fill a ring far sooner than samples alone, so its reader must then watch it.
  void note_capture() { busy_until_ = monotonic_now() + 10 * kSecond; }
  [[nodiscard]] bool is_busy() const { return busy_until_ != 0 && monotonic_now() < busy_until_; }

 private:
  BpfObject object_;
  std::uint64_t timer_mark_;
  std::span<bpf::capture_control> controls_;  // By CPU.
  BpfLink timer_link_;
  std::once_flag overflow_tried_;
  std::optional<BpfObject> overflow_;  // The program for other events, once one has needed it.
  std::atomic<Nanoseconds> busy_until_ = 0;
  std::mutex mutex_;
  std::map<int, int> outputs_;  // Descriptors by CPU.
};

}  // namespace oprof
