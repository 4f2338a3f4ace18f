#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "daemon/bpf/bpf_object.h"
#include "daemon/sources/source.h"
#include "daemon/sources/waits/decoder.h"
#include "daemon/sources/waits/loader/followed_threads.h"
#include "daemon/sources/waits/wait_sample.h"

namespace oprof {

// The BPF programs of one event. Each event has its own ring and tables, or LOCK_WAIT could be
// called to record a wait for the lock of the very ring that it is about to write to.
//
// A program's name says when it is attached: always_* for as long as this lasts, and on_* and
// maybe_* while measuring.
class WaitSource final : public SampleSource, private WaitSink {
 public:
  // For the events at those places in the settings: one, or those of I/O, which share programs.
  WaitSource(const SourceConfig& config, const std::vector<std::size_t>& places);

  [[nodiscard]] SourceTraits traits() const override { return {.needs_polling = true}; }
  void start() override;
  void stop(const Sources& successors) override {
    stopping_ = true;
    is_replaced_ = !successors.empty();
  }
  void release(Batch& batch) override;
  [[nodiscard]] std::vector<int> poll_descriptors() const override {
    return {object_.map_fd("ring")};
  }
  Nanoseconds drain(Batch& batch, bool settle) override;
  void describe(const Totals& totals, CollectorStatistics& statistics) const override {
    for (const Output& output : outputs_) {
      statistics.events.push_back({output.spec, totals.events[output.number].samples});
    }
  }

 private:
  struct Output {
    std::string spec;
    EventKind kind;
    std::uint32_t number;
  };

  void add(const WaitSample& wait) override;
  void lose(Loss loss) override;
  void load();
  void discard_waits();
  void read_ring();
  void read_totals();
  void wait_for_updates();
  void report_losses();

  Event event_;  // The first.
  std::vector<Output> outputs_;
  BpfObject object_;
  FollowedThreads threads_;
  std::shared_ptr<void> script_readers_;
  bpf::wait_control* control_ = nullptr;
  std::span<bpf::wait_cpu> cpus_;
  std::unique_ptr<WaitDecoder> decoder_;
  std::vector<BpfLink> measuring_;  // Empty while paused.

  bool stopping_ = false;
  bool is_replaced_ = false;
  Batch* batch_ = nullptr;  // During drain().
  Nanoseconds settled_ = 0;
  std::vector<std::string> notices_;
  Nanoseconds next_totals_ = 0;
  std::uint64_t updates_seen_ = 0;
  std::uint64_t missed_runs_seen_ = 0;
};

}  // namespace oprof
