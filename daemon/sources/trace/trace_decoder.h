#pragma once

#include <linux/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "daemon/sources/waits/decoder.h"

namespace oprof {

namespace bpf {
#include "daemon/sources/trace/bpf/records.h"
}

// Turns the records of the BPF programs into ordered events, and into samples of IRQ_TIME.
// Always give it the same batch.
class TraceDecoder final : private WaitSink {
 public:
  struct Options {
    bool traces = false;
    std::uint32_t stack_depth = 0;
    std::optional<std::uint32_t> irq_time;  // That event's number.
  };
  explicit TraceDecoder(Options options);

  void add_record(Bytes record, Batch& batch);
  // Adds the sums of interrupts, and the events from before `until` whose stacks have not come.
  void flush(Nanoseconds until, Batch& batch);
  // Whether events that have not ended will still do so, and be given again.
  void set_provisional(bool provisional) { provisional_ = provisional; }

 private:
  struct Interrupt {
    const TraceName* name = nullptr;
    Labels labels;
  };
  struct InterruptSum {
    std::uint64_t count = 0;
    Nanoseconds time = 0;
    Nanoseconds longest = 0;
    TimeRange range;
  };

  void add(const WaitSample& stack) override;
  void lose(Loss) override {}
  void add_event(const bpf::traced_event& event, std::string_view name);
  void add_syscall(const bpf::traced_event& event, TraceRecord record);
  void add_off_cpu(const bpf::traced_event& event, TraceRecord record);
  void add_wakeup(const bpf::traced_event& event, std::string_view name, TraceRecord record);
  void add_interrupt(const bpf::traced_event& event, std::string_view name, TraceRecord record);
  void give(const bpf::traced_event& event, const TraceRecord& record);
  const TraceName* name_of(TraceKind kind, std::string_view text, const Labels& labels = {});

  Options options_;
  WaitDecoder stacks_;
  Batch* batch_ = nullptr;
  bool provisional_ = false;
  // By their end and their thread.
  std::multimap<std::pair<Nanoseconds, std::uint32_t>, TraceRecord> awaiting_stacks_;

  const TraceName* running_ = nullptr;
  const TraceName* runnable_ = nullptr;
  std::unordered_map<std::uint64_t, const TraceName*> syscalls_;  // By number and errno.
  // The names of a wake-up and of the wait that it ends.
  std::unordered_map<std::string, std::pair<const TraceName*, const TraceName*>> wakers_;
  std::unordered_map<std::uint32_t, const TraceName*> woken_;  // By thread, until it runs.
  std::map<std::tuple<unsigned, std::uint32_t, std::string>, Interrupt> interrupts_;
  // Also by CPU, process and thread.
  std::map<std::tuple<const Interrupt*, std::uint32_t, std::uint32_t, std::uint32_t>, InterruptSum>
      interrupt_sums_;
};

}  // namespace oprof
