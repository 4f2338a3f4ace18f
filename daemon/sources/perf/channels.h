// From the events asked for to complete attrs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "daemon/rings/ring_set.h"
#include "daemon/sources/source.h"

namespace oprof {

struct ChannelOptions {
  Target::Kind target = Target::Kind::kSystem;
  bool privileged = true;  // May open events on whole CPUs.
  bool sees_kernel = true;
  bool sample_idle = false;
  bool sample_interrupts = false;  // Those that otherwise idle CPUs serve, as for a network.
  bool cgroup_ids = false;
  std::uint32_t stack_depth = 0;
  std::uint32_t stack_copy = 0;  // The kernel's.
  bool copies_by_hook = false;   // With neither, the kernel follows frame pointers.
};

// Throws Error if the event can count nothing with these rights.
Channel make_channel(const ResolvedEvent& asked, const ChannelOptions& options);

// Samples a second on a busy CPU; 0 where that depends on what programs do.
double known_rate(const Event& event);
// Though it was given a rate, to which a RateKeeper must then keep it. The kernel's steering misses
// short processes, and in a burst it overshoots to periods that outlast many more bursts.
bool starts_with_every_hit(const Event& event);
// The attr's period or frequency after a slowdown.
std::uint64_t slowed_period(const Event& event, const perf_event_attr& attr, double slowdown);

struct Multiplexing {
  std::map<int, double> scales;  // By CPU, for weights; only where the event was off at times.
  std::optional<double> share_running;  // None if the event was not enabled in between.
};
Multiplexing compare_counter_times(const std::map<int, CounterTimes>& before,
                                   const std::map<int, CounterTimes>& after);

}  // namespace oprof
