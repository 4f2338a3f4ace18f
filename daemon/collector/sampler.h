#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "daemon/collector/config.h"
#include "daemon/collector/governor.h"
#include "daemon/recorder/slice_builder.h"
#include "daemon/rings/ring_plan.h"
#include "daemon/rings/ring_set.h"
#include "daemon/sources/perf/channels.h"
#include "daemon/sources/perf/handover.h"
#include "daemon/sources/source.h"

namespace oprof {

// What a Sampler needs from the rest of the collector while it opens.
struct SamplerContext {
  Target target;
  RingScope scope;
  bool cgroup_ids = false;
  std::function<std::uint32_t(const Event&)> add_event;
  std::function<std::vector<pid_t>()> list_processes;
};

// The open events of one set of settings, and their rates.
class Sampler {
 public:
  // Opens them disabled, or throws Error.
  Sampler(const SamplingSettings& settings, const SamplerContext& context);

  RingSet& rings() { return *rings_; }
  [[nodiscard]] const std::vector<std::unique_ptr<SampleSource>>& sources() const {
    return sources_;
  }
  [[nodiscard]] const std::vector<std::uint32_t>& events_as_asked() const {
    return events_as_asked_;
  }
  void set_enabled(bool enabled);
  // Adds the samples from before the batch's horizon. `settle` is as for a SampleSource.
  void drain(Batch& batch, bool settle, Handover* handover);
  // Once they have been recorded. Adds what the rings lost.
  void release(Batch& batch, Handover* handover);

  // Looks at how often each event has fired, and sets the periods. Not during a pass.
  void govern(Nanoseconds elapsed, double budget_slowdown);
  // Measures multiplexing since the last call, and gives what makes up for it.
  WeightScale measure_multiplexing();

  // What the kernel has spent on samples since the last call.
  Nanoseconds take_kernel_time();
  // What it would take of a busy CPU for the events whose rate is known, at the rates asked for.
  [[nodiscard]] double known_kernel_percent() const;

  [[nodiscard]] bool copies_stacks() const { return !tunings_.empty() && plan_.stack_copy != 0; }
  [[nodiscard]] double known_samples_per_second() const { return known_rate_; }
  // The least time in which a ring can fill, if only timers write to it; else 0.
  [[nodiscard]] Nanoseconds time_to_fill() const { return time_to_fill_; }
  [[nodiscard]] std::vector<std::string> notices() const;
  // Fills in what concerns the events and rings.
  void describe(const Totals& totals, CollectorStatistics& statistics) const;

 private:
  struct Tuning {
    perf_event_attr asked{};
    FloodGuard guard;
    std::uint64_t period = 0;     // In force, in the terms of `asked`.
    Nanoseconds sample_cost = 0;  // The kernel's; 0 where nobody asks what sampling costs.
    bool flooded = false;
    std::map<int, CounterTimes> times;
    double share_running = 1;
  };

  void open_rings(const SamplingSettings& settings, const SamplerContext& context);
  void add_tunings(const std::vector<Channel>& channels, bool has_budget, bool whole_system);
  void open_sources(const SamplingSettings& settings, const SamplerContext& context);
  [[nodiscard]] std::string running_spec(std::size_t channel) const;

  std::unique_ptr<RingSet> rings_;
  std::vector<Tuning> tunings_;  // By channel.
  bool filters_by_process_ = false;
  std::vector<std::unique_ptr<SampleSource>> sources_;
  std::vector<std::pair<std::string, std::uint32_t>> source_events_;  // Specs and numbers.
  std::vector<std::uint32_t> events_as_asked_;
  RingPlan plan_;
  double known_rate_ = 0;
  Nanoseconds time_to_fill_ = 0;
  std::vector<std::string> fixed_notices_;
};

}  // namespace oprof
