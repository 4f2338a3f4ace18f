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

  // Has another object's programs write as ours do. Due before it is loaded.
  void lend_maps(BpfObject& object) const;
  // Timers' samples and the others' each need programs of their own.
  enum Kind : unsigned { kTimers = 1, kOtherEvents = 2 };
  [[nodiscard]] unsigned kinds_attached() const { return kinds_attached_; }
  // From then on, runs that program after ours.
  void chain(Kind kind, int program);

  // For an event that is to have captures: before it is opened, and after.
  void mark(perf_event_attr& attr) const;
  // False if it will have none.
  bool attach(const perf_event_attr& attr, int event_fd, bool skips_are_counted);

  // Has that CPU's records written through a PERF_COUNT_SW_BPF_OUTPUT event, in place of any
  // earlier one. At most `room` bytes of stacks will wait in its ring.
  void connect(int cpu, int output_fd, std::uint64_t room, std::uint32_t sample_copy);
  // These two do nothing once another event has taken its place.
  void disconnect(int cpu, int output_fd);
  // The ring has been read up to where sent() was. Gives the size of a stack that had no room, or
  // 0.
  std::uint64_t make_room(int cpu, int output_fd, std::uint64_t read, std::uint64_t room);
  [[nodiscard]] std::uint64_t sent(int cpu) const;
  // For a sample of that CPU's idle task. The kernel serves interrupts on a stack of their own.
  [[nodiscard]] bool was_serving_interrupt(int cpu, std::uint64_t stack_pointer) const;
  // How often the timers that it follows have met that CPU's idle task.
  [[nodiscard]] std::uint64_t idle_ticks(int cpu) const;

  // Readable once half of some ring's room is taken, until answer_doorbell().
  [[nodiscard]] int doorbell_fd() const { return object_.ring_fd(); }
  void answer_doorbell();

 private:
  BpfObject object_;
  std::uint64_t timer_mark_;
  std::span<bpf::capture_control> controls_;  // By CPU.
  BpfLink timer_link_;
  std::once_flag overflow_tried_;
  std::optional<BpfObject> overflow_;  // The program for other events, once one has needed it.
  std::atomic<unsigned> kinds_attached_ = 0;
  std::mutex mutex_;
  std::map<int, int> outputs_;  // Descriptors by CPU.
};

}  // namespace oprof
