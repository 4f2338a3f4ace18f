// From what a user types to what the kernel opens.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "events/machine.h"
#include "libop/model/catalog.h"

namespace oprof {

inline constexpr std::uint32_t kDefaultRateHz = 997;
inline constexpr std::size_t kMostEvents = 24;

// One way to open an event. A hybrid CPU needs one for each type of core.
struct Encoding {
  // Says what to count and how often: type, config, period or frequency, excluded modes and
  // precision. What a sample holds, the clock and inheritance are the caller's to add.
  perf_event_attr attr{};
  // Sorted. Empty for every CPU, or for a type of core whose CPUs were all offline.
  std::vector<int> cpus;
  // Only for one type of core: whether a CPU that has come online since is of that type.
  std::function<bool(int cpu)> covers_later;
  // The kernel tells the type of core by the CPU, so a task needs a counter on each of `cpus`.
  bool needs_cpu = false;
  // The path or symbol that a probe's attr points to.
  std::shared_ptr<const std::string> probe_target;

  [[nodiscard]] bool is_for_one_core_type() const { return covers_later != nullptr; }
  [[nodiscard]] bool awaits_cpus() const { return is_for_one_core_type() && cpus.empty(); }
  [[nodiscard]] bool applies_to(int cpu) const;
  // The kernel reads a probe's target again at each fork, from the memory of the process that
  // forks, and fails the fork. So uprobes and kprobes are opened per CPU, never inherited.
  [[nodiscard]] bool can_be_inherited() const { return !probe_target; }
};

struct ProbePlan;

struct ResolvedEvent {
  // As the store keeps it. `stack_depth` is left 0. Either `count` or `frequency_hz` is set.
  Event event;
  // What runs, with all five fields: "TIMER:997Hz:0:1:1".
  std::string spec;
  // None for what is not a perf event: those that measure waiting, and those with a `plan`.
  std::vector<Encoding> encodings;
  // Counting only: why this machine cannot count it. Empty if it can.
  std::string unsupported;
  bool partial = false;  // Some type of core lacks it.
  // For probes that BPF serves: timed calls, USDT, and any that reads values.
  std::shared_ptr<const ProbePlan> plan;
  std::string typed;  // A probe's spec as the user gave it.

  // The event under the name that an error should quote.
  [[nodiscard]] Event as_typed() const {
    Event shown = event;
    if (!typed.empty()) shown.name = typed;
    return shown;
  }
  // Null if the event does not exist on that CPU.
  [[nodiscard]] const Encoding* encoding_for(int cpu) const;
};

struct ResolveOptions {
  bool counting = false;  // For ocount: specs have no count field, and nothing falls back.
  bool strict = false;    // Refuse a hardware event that would fall back to TIMER.
  std::uint32_t default_rate_hz = kDefaultRateHz;
  bool stacks = true;  // Without them, events that offer precise sampling get it unasked.
};

struct Resolution {
  // In the order asked. There are fewer than specs where several fell back to one TIMER.
  std::vector<ResolvedEvent> events;
  // Each spec with all its fields, for daemonrc and --status: "L2_CACHE_MISS:500:0:1:1".
  // Resolving these again gives the same events, from any working directory.
  std::vector<std::string> asked;
  std::vector<std::string> notes;     // For note(): a near neighbour stands in, and the like.
  std::vector<std::string> warnings;  // For warn(): something else runs than was asked for.
};

// No spec, or "default", means cycles, or TIMER where there is no counter.
// Throws Error for a bad spec, an unknown name, or an event that the kernel lacks.
Resolution resolve_events(const std::vector<std::string>& specs, const ResolveOptions& options = {},
                          const Machine& machine = {});

// The specs of a comma list. Escapes stay, for resolve_events() to read.
std::vector<std::string> split_event_list(std::string_view list);

}  // namespace oprof
