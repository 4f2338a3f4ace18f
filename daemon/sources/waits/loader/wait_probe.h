#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "daemon/bpf/bpf_object.h"
#include "daemon/sources/source.h"
#include "daemon/sources/waits/decoder.h"
#include "daemon/sources/waits/wait_sample.h"

namespace oprof {

// The BPF programs of one event. Each event has its own ring and tables, or LOCK_WAIT could be
// called to record a wait for the lock of the very ring that it is about to write to.
//
// A program's name says when it is attached: always_* for as long as this lasts, and on_* and
// maybe_* while measuring.
class WaitProbe {
 public:
  WaitProbe(const SourceConfig& config, std::uint32_t event);

  void set_enabled(bool enabled);
  [[nodiscard]] int poll_descriptor() const { return object_.map_fd("ring"); }
  void drain(Nanoseconds now, bool settle, WaitSink& sink);

 private:
  void load(const SourceConfig& config);
  void follow_target(const SourceConfig& config);
  void attach_resume_hook();
  void discard_waits();
  void run_pass(bpf::wait_pass pass, Nanoseconds now);
  void read_ring();
  void read_totals();
  void wait_for_updates();
  void report_losses();

  Event event_;
  BpfObject object_;
  bpf::wait_control* control_ = nullptr;
  std::span<bpf::wait_cpu> cpus_;
  std::unique_ptr<WaitDecoder> decoder_;
  BpfLink iterator_;
  std::vector<BpfLink> following_;
  std::vector<BpfLink> measuring_;  // Empty while paused.

  WaitSink* sink_ = nullptr;  // During drain().
  std::vector<std::string> notices_;
  Nanoseconds next_totals_ = 0;
  std::uint64_t updates_seen_ = 0;
  std::uint64_t missed_runs_seen_ = 0;
};

}  // namespace oprof
