// Events that write into one ring on each CPU.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/rings/drop_counter.h"
#include "daemon/rings/records.h"
#include "daemon/rings/ring.h"
#include "events/resolve.h"
#include "libop/base/error.h"

namespace oprof {

class SampleHook;

// One event, with complete attrs.
struct Channel {
  ResolvedEvent resolved;
  std::uint32_t event = 0;  // For its Stream.
  // Opened on the target's threads and passed on to their children, rather than on whole CPUs.
  bool inherited = false;
  bool keeps_only_interrupts = false;  // As a Stream's. It needs the hook.

  // Else it moves to whole CPUs with a new period, which each child would start afresh.
  [[nodiscard]] bool stays_inherited(bool privileged) const {
    return inherited && (!privileged || resolved.encodings[0].attr.type == PERF_TYPE_BREAKPOINT);
  }
};

struct RingScope {
  std::vector<int> cpus;
  bool privileged = true;
  std::function<std::vector<pid_t>()> list_threads;  // The target's, sorted, as of now.
  double wake_share = 0.25;          // We are woken each time so much of a ring has been written.
  std::shared_ptr<SampleHook> hook;  // For the channels that copy stacks. May be null.
  std::size_t most_ring_bytes = 0;   // With a hook, a ring may grow to that.
};

struct CpuChange {
  std::vector<int> online;
  std::vector<int> dead;  // Their events died when they went offline, and stay dead.
};

// How long an event has wanted a counter, and how long it has had one.
struct CounterTimes {
  std::uint64_t enabled = 0;
  std::uint64_t running = 0;
};

struct ChannelActivity {
  std::uint64_t peak_samples = 0;  // On its busiest CPU, lost ones included.
  std::uint64_t throttles = 0;
  std::uint64_t samples = 0;  // Of an event that counts hits, on all CPUs.
  std::uint64_t hits = 0;     // What those weigh.
};

// The hook was to copy an event's stacks, but cannot run beside its samples.
class HookRefused : public Error {
 public:
  using Error::Error;
};

// Use from one thread at a time.
class RingSet {
 public:
  // Throws RingTooLarge, HookRefused, or the Error of an event that cannot be opened. Starts
  // disabled.
  RingSet(RingScope scope, std::size_t ring_bytes, std::vector<Channel> channels);
  RingSet(const RingSet&) = delete;
  RingSet& operator=(const RingSet&) = delete;
  ~RingSet();

  void set_enabled(bool enabled);
  // Has records dropped. Unlike set_enabled(), this interrupts no CPU.
  void set_muted(bool muted);
  // Sets the attr's period, or its frequency. False if that cannot be done just now.
  bool set_period(std::size_t channel, std::uint64_t period);

  // Appends the records from before `horizon`, which stay valid until end_pass().
  // With `mark_overflow`, also a mark where a ring ran full.
  void begin_pass(Nanoseconds horizon, bool mark_overflow, std::vector<RecordRef>& records);
  void end_pass();
  [[nodiscard]] bool has_unread() const;
  // Ring by ring since the last call, also those that the kernel has yet to announce.
  std::vector<Drops> take_drops(Nanoseconds horizon);
  std::uint64_t take_corruptions();
  // Gives the CPUs whose stacks call for it another ring. Due after take_drops().
  void resize_rings();
  // As SkipCounter finds them, since the last call.
  std::uint64_t take_skipped() { return std::exchange(skipped_, 0); }
  // By channel, since the last call.
  std::vector<ChannelActivity> take_activity();
  // Since then, a channel has had as many samples on one CPU as its attr's wakeup_events.
  [[nodiscard]] bool has_burst() const;
  // For each channel, the samples read from all CPUs since the last call.
  std::vector<std::uint64_t> take_total_counts();
  // By CPU. An inherited event has one entry, under -1, unless the CPUs are of several types.
  [[nodiscard]] std::map<int, CounterTimes> counter_times(std::size_t channel) const;

  // Drain first. A CPU that cannot be opened adds a notice.
  void follow_cpus(const CpuChange& change, std::vector<std::string>& notices);
  // CPUs whose first channel's clock has stood still since the last call, though it is enabled.
  std::vector<int> find_dead_cpus();

  [[nodiscard]] std::vector<int> cpus() const;
  [[nodiscard]] std::vector<int> poll_descriptors() const;
  [[nodiscard]] std::size_t ring_bytes() const;  // Of all CPUs.
  [[nodiscard]] const RingScope& scope() const { return scope_; }
  [[nodiscard]] const std::vector<Channel>& channels() const { return channels_; }

 private:
  struct Counter;
  struct Route;
  struct Cpu;
  using Opened = std::vector<std::pair<Cpu*, Counter>>;

  std::unique_ptr<Cpu> map_cpu(int cpu, std::size_t bytes) const;
  std::unique_ptr<Cpu> open_cpu(int cpu, std::size_t bytes) const;
  static void set_enabled(Cpu& cpu, bool enabled);
  template <typename Held>
  void close_aside(Held held);
  Opened open_on(std::size_t channel, const std::vector<Cpu*>& cpus,
                 const std::vector<pid_t>& threads) const;
  Opened open_channel(std::size_t channel, bool& complete) const;
  void adopt(Opened&& opened) const;
  bool retune(std::size_t channel, std::uint64_t period);
  bool reopen(std::size_t channel);
  [[nodiscard]] std::uint64_t idle_ticks(int cpu) const;
  void scan(Cpu& cpu, Nanoseconds horizon, bool mark_overflow, std::vector<RecordRef>& records);
  bool admit_sample(Cpu& cpu, Route& route, RecordRef& sample);

  RingScope scope_;
  std::size_t ring_bytes_;
  std::vector<Channel> channels_;
  std::vector<std::unique_ptr<Cpu>> cpus_;
  std::vector<std::uint64_t> total_counts_;  // By channel.
  std::vector<ChannelActivity> activity_;    // Likewise. The CPUs have the peaks.
  std::uint64_t skipped_ = 0;
  std::uint64_t unknown_samples_ = 0;  // Their ids are of no event of ours.
  bool enabled_ = false;
  std::future<void> closing_;
};

}  // namespace oprof
