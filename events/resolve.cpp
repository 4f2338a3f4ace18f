#include "events/resolve.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "events/counters.h"
#include "events/names.h"
#include "events/probe_plan.h"
#include "events/probes.h"
#include "events/spec.h"
#include "events/timed_calls.h"
#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::uint64_t kHighestRateHz = 100'000;
constexpr std::uint64_t kHighestFallbackHz = 5000;
constexpr std::uint64_t kRareSamples = (1U << 31) - 1;  // The longest period of every counter.
constexpr int kUsualPrecision = 2;  // No skid, and it needs no particular counter.

void refuse_mask(const EventSpec& spec) {
  if (spec.mask_before_count) {
    throw Error(fmt::format("Invalid count for event {}: {}", spec.name(), spec.unit_mask),
                "give the events per sample, such as 100000, or a rate, such as 997Hz");
  }
  if (!spec.unit_mask.empty()) {
    throw Error(fmt::format("Invalid unit mask {} for event {}", spec.unit_mask, spec.name()),
                "it has none: write 0");
  }
}

void require_mode(const EventSpec& spec, bool wanted, std::string_view mode) {
  if (wanted) return;
  throw Error(fmt::format("Event {} happens only in {} mode, which is left out", spec.name(), mode),
              fmt::format("set its {} field to 1", mode));
}

void require_count(const EventSpec& spec, std::uint64_t minimum) {
  if (spec.count_is_rate && spec.count > kHighestRateHz) {
    throw Error(fmt::format("Rate {}Hz for event {} is above the maximum {}Hz", spec.count,
                            spec.name(), kHighestRateHz),
                "a few thousand samples a second are plenty for most uses");
  }
  if (!spec.count_is_rate && spec.count != 0 && spec.count < minimum) {
    throw Error(fmt::format("Count {} for event {} is below the minimum {}", spec.count,
                            spec.name(), minimum),
                fmt::format("give a larger count, or a rate, as in {}:997Hz", spec.name()));
  }
}

double timer_hertz(const EventSpec& timer) {
  const auto count = static_cast<double>(timer.count);
  return timer.count_is_rate ? count : static_cast<double>(kSecond) / count;
}

class Resolver {
 public:
  Resolver(const ResolveOptions& options, const Machine& machine)
      : options_(options), machine_(machine), probes_(machine) {}

  void add(const std::string& text) {
    if (equals_ignoring_case(trim(text), "default")) {
      result_.asked.emplace_back("default");
      return add_default();
    }
    typed_ = trim(text);
    EventSpec spec = parse(text);
    if (spec.source != EventSource::kNamed) {
      add_probes(spec);
    } else if (const GenericEvent* event = find_software(spec)) {
      add_software(spec, *event);
    } else {
      add_hardware(spec);
    }
    if (spec.reads_values() &&
        (spec.source == EventSource::kNamed || spec.source == EventSource::kWatchpoint)) {
      throw Error(fmt::format("Event {} has no values for label= or if=", typed_),
                  "tracepoints, uprobes, kprobes, USDT probes and calls: have them");
    }
    result_.asked.push_back(spec.text(!options_.counting));
  }

  void add_default() {
    const bool has_cycles = counters().any_available();
    EventSpec spec{.words = {std::string(has_cycles ? cycles_event_name() : "TIMER")}};
    has_cycles ? add_hardware(spec) : add_software(spec, *find_generic_event("TIMER"));
  }

  Resolution finish() {
    if (!fallen_back_.empty()) add_fallback_timer();
    return std::move(result_);
  }

 private:
  struct Fallback {
    EventSpec asked;
    EventSpec timer;
  };

  Counters& counters() {
    if (!counters_) counters_.emplace(machine_, !options_.counting);
    return *counters_;
  }

  EventSpec parse(const std::string& text) {
    const auto is_tracepoint = [this](const std::string& subsystem, const std::string& event) {
      return find_generic_event(subsystem) == nullptr && find_legacy_event(subsystem) == nullptr &&
             probes_.is_tracepoint(subsystem, event);
    };
    return parse_event_spec(text, {!options_.counting, is_tracepoint});
  }

  static const GenericEvent* find_software(EventSpec& spec) {
    if (equals_ignoring_case(spec.words[0], "RTC_INTERRUPTS")) {
      spec.words[0] = "TIMER";
      spec.count_is_rate = spec.count != 0;
    }
    const GenericEvent* event = find_generic_event(spec.words[0]);
    return event != nullptr && event->kind != EventKind::kHardware ? event : nullptr;
  }

  void use_default_rate(EventSpec& spec) const {
    if (spec.count != 0 || options_.counting) return;
    spec.count = options_.default_rate_hz;
    spec.count_is_rate = true;
  }

  void add_software(EventSpec& spec, const GenericEvent& generic) {
    spec.words[0] = generic.name;
    refuse_mask(spec);
    require_count(spec, generic.minimum_count());
    if (generic.only_in_kernel()) require_mode(spec, spec.kernel, "kernel");
    ResolvedEvent resolved{.event = {.description = generic.description, .kind = generic.kind}};
    if (resolved.event.measures_waiting()) {
      if (options_.counting) resolved.unsupported = "it measures waits, which operf records";
    } else if (generic.kind == EventKind::kIrqTime) {
      if (options_.counting) resolved.unsupported = "it times interrupts, which operf records";
    } else {
      if (options_.counting && generic.kind == EventKind::kTimer && spec.kernel != spec.user) {
        resolved.unsupported = "the kernel's clock counts both modes together";
      }
      use_default_rate(spec);
      resolved.encodings.emplace_back();
      resolved.encodings[0].attr.type = generic.type;
      resolved.encodings[0].attr.config = generic.config;
    }
    keep(complete(std::move(resolved), spec));
  }

  void add_probes(EventSpec& spec) {
    refuse_mask(spec);
    require_count(spec, 1);
    const bool is_calls = spec.source == EventSource::kCalls;
    if (spec.source == EventSource::kKprobe || (is_calls && spec.words[0] == kKernelWord)) {
      require_mode(spec, spec.kernel, "kernel");
    } else if (is_calls || spec.source == EventSource::kUprobe ||
               spec.source == EventSource::kUsdt) {
      require_mode(spec, spec.user, "user");
    }
    if (spec.count == 0 && !options_.counting) spec.count = 1;
    std::vector<EventSpec> matches = probes_.expand(spec);
    if (matches.size() == 1) return add_probe(spec = std::move(matches[0]));
    // Some of a glob's tracepoints may lack a field.
    std::vector<Error> refusals;
    for (EventSpec& match : matches) {
      try {
        add_probe(match);
      } catch (const Error& refusal) {
        refusals.push_back(refusal);
      }
    }
    if (refusals.size() == matches.size()) throw Error(refusals.front());
    if (refusals.empty()) return;
    result_.notes.push_back(fmt::format("{} of the {} tracepoints of {} are left out. {}.",
                                        refusals.size(), matches.size(), typed_,
                                        refusals.front().what()));
  }

  void add_probe(EventSpec& spec) {
    const EventKind kind =
        spec.source == EventSource::kCalls ? EventKind::kCallTime : EventKind::kProbe;
    ResolvedEvent resolved{.event = {.kind = kind}, .typed = typed_};
    try {
      Probe probe = probes_.find(spec);
      resolved.event.description = std::move(probe.description);
      if (probe.plan) {
        check_plan(spec, *probe.plan);
        resolved.plan = std::move(probe.plan);
      } else {
        resolved.encodings.push_back(std::move(probe.encoding));
      }
    } catch (const Unavailable& reason) {
      if (!options_.counting) throw;
      resolved.unsupported = reason.describe();
    }
    keep(complete(std::move(resolved), spec));
  }

  void check_plan(const EventSpec& spec, const ProbePlan& plan) {
    constexpr std::size_t kMostNamed = 5;
    if (options_.counting) throw Unavailable("only operf and opcontrol record it");
    if (spec.count != 1 || spec.count_is_rate) {
      throw Error(fmt::format("Event {} takes every hit", typed_), "leave out its count");
    }
    if (plan.left_out.empty()) return;
    std::vector<std::string> named = plan.left_out;
    if (named.size() > kMostNamed) {
      named.resize(kMostNamed);
      named.push_back(fmt::format("and {} more", plan.left_out.size() - kMostNamed));
    }
    result_.warnings.push_back(fmt::format("{} leaves out {}", typed_, join(named, "; ")));
  }

  void add_hardware(EventSpec& spec) {
    std::optional<Counter> counter = counters().find(spec);
    if (!counter) return add_unknown(spec);
    const LegacyEvent* legacy = find_legacy_event(spec.words[0]);
    if (legacy != nullptr) spec.words[0] = legacy->name;
    // Where nothing could check a word after the name, it is more likely a mistyped count.
    const bool unchecked = legacy != nullptr && counter->unit_mask_name.empty();
    if (unchecked && spec.mask_before_count && spec.count == 0) refuse_mask(spec);
    require_count(spec, counter->minimum_count);
    use_default_rate(spec);
    if (counter->encodings.empty() && !options_.counting) return fall_back(spec, *counter);

    ResolvedEvent resolved{.event = {.description = counter->description,
                                     .kind = EventKind::kHardware,
                                     .unit_mask = counter->unit_mask,
                                     .unit_mask_name = counter->unit_mask_name},
                           .encodings = counter->encodings,
                           .partial = counter->partial};
    if (resolved.encodings.empty()) resolved.unsupported = counters().obstacle();
    EventSpec running = spec;
    running.words[0] = counter->name;
    running.unit_mask = counter->unit_mask_name;
    resolved = complete(std::move(resolved), running);
    if (counter->stands_in) resolved.event.requested = spec.text(!options_.counting);
    add_notes(spec, *counter);
    if (!options_.counting) set_precision(resolved, spec, *counter);
    keep(std::move(resolved));
  }

  void add_notes(const EventSpec& spec, const Counter& counter) {
    if (counter.stands_in) {
      result_.notes.push_back(fmt::format(
          "This CPU has no {}{}: using its near neighbour {} ({}).", spec.name(),
          spec.unit_mask.empty() ? "" : " with unit mask " + spec.unit_mask, counter.name,
          to_lower(counter.description.substr(0, 1)) + counter.description.substr(1)));
    }
    if (counter.partial && !counter.encodings.empty()) {
      result_.notes.push_back(
          fmt::format("{} is counted only on CPUs {}: the others are of another type.",
                      counter.name, counter.cpu_list()));
    }
  }

  // A precise sample has the address of the instruction, but the stack of a moment later, and
  // the two need not fit. So with stacks, precision is only for those who ask or need it.
  void set_precision(ResolvedEvent& resolved, const EventSpec& spec, const Counter& counter) {
    const bool has_use = counter.needs_precision || (counter.offers_precision && !options_.stacks);
    const int unasked = has_use ? kUsualPrecision : 0;
    const int wanted = spec.precision > 0 ? std::min(spec.precision, 3) : unasked;
    const int got = counters().raise_precision(resolved.encodings, wanted);
    if (got < spec.precision && spec.precision != kBestPrecision) {
      result_.warnings.push_back(
          fmt::format("{} is sampled at precision {}, not {}: this CPU "
                      "offers no more for it",
                      counter.name, got, spec.precision));
    }
  }

  void add_unknown(EventSpec& spec) {
    const std::string& name = spec.words[0];
    const bool has_two_words = !spec.unit_mask.empty() && !unit_mask_number(spec.unit_mask);
    const std::string typed = has_two_words ? name + ":" + spec.unit_mask : name;
    if (has_two_words && to_lower(typed) == typed && !probes_.tracepoints().obstacle().empty()) {
      spec.source = EventSource::kTracepoint;
      spec.words.push_back(std::exchange(spec.unit_mask, ""));
      spec.mask_before_count = false;
      return add_probes(spec);
    }
    if (to_lower(name).starts_with("heap_")) {
      throw Error("Cannot find event " + typed,
                  "the heap's events come with operf --heap, or by preloading libopheap.so");
    }
    std::vector<std::string> nearest = nearest_words(name, counters().known_names());
    if (has_two_words || nearest.empty()) {
      const auto tracepoints = nearest_words(typed, probes_.tracepoints().names());
      if (!tracepoints.empty()) nearest = tracepoints;
    }
    std::string fix =
        nearest.empty() ? "" : fmt::format("did you mean {}? ", join(nearest, " or "));
    fix += counters().pfm().loaded() ? "ophelp lists this machine's events"
                                     : "install libpfm4 for this CPU's own events";
    throw Error("Cannot find event " + typed, fix);
  }

  void fall_back(const EventSpec& spec, const Counter& counter) {
    if (options_.strict) {
      throw Error(
          fmt::format("Cannot sample {}: {}", spec.name(), counters().obstacle()),
          "choose an event from ophelp's list, or leave out --strict-events to sample "
          "TIMER in its place; operf --simulate counts cache and branch misses without counters");
    }
    EventSpec timer{.words = {"TIMER"}, .kernel = spec.kernel, .user = spec.user};
    const auto mhz = counter.counts_cycles ? machine_.speed_mhz() : std::nullopt;
    if (spec.count_is_rate) {
      timer.count = std::min(spec.count, kHighestFallbackHz);
      timer.count_is_rate = true;
    } else if (mhz) {
      const double period_ns = static_cast<double>(spec.count) * 1000 / *mhz;
      timer.count = std::llround(std::clamp<double>(period_ns, 1e9 / kHighestFallbackHz, kHour));
    }
    use_default_rate(timer);
    if (fallen_back_.empty()) fallback_position_ = result_.events.size();
    fallen_back_.push_back({spec, timer});
  }

  // One TIMER serves all that fell back: the user's own if there is one, else the fastest.
  void add_fallback_timer() {
    EventSpec timer = fallen_back_.front().timer;
    std::vector<std::string> names;
    std::vector<std::string> specs;
    for (const Fallback& one : fallen_back_) {
      if (timer_hertz(one.timer) > timer_hertz(timer)) {
        timer.count = one.timer.count;
        timer.count_is_rate = one.timer.count_is_rate;
      }
      timer.kernel = timer.kernel || one.timer.kernel;
      timer.user = timer.user || one.timer.user;
      names.push_back(one.asked.name());
      specs.push_back(one.asked.text());
    }
    auto& events = result_.events;
    auto place = std::find_if(events.begin(), events.end(),
                              [](const ResolvedEvent& one) { return one.event.name == "TIMER"; });
    if (place == events.end()) {
      add_software(timer, *find_generic_event("TIMER"));
      place = events.begin() + static_cast<std::ptrdiff_t>(fallback_position_);
      std::rotate(place, events.end() - 1, events.end());
    }
    Event& event = place->event;
    event.requested = join(specs, ",");
    result_.warnings.push_back(fmt::format(
        "cannot sample {}: {}. Sampling TIMER at {:.4g} Hz instead, which shows where CPU time "
        "goes. For cache and branch misses without counters, use operf --simulate COMMAND.",
        join(names, ", "), counters().obstacle(),
        event.count != 0 ? 1e9 / static_cast<double>(event.count) : event.frequency_hz));
  }

  // The kernel lowers its limit when interrupts are slow, which must not stop a service starting.
  void cap_rate(EventSpec& spec) {
    if (!spec.count_is_rate || machine_.try_open) return;
    const auto most = read_kernel_number("/proc/sys/kernel/perf_event_max_sample_rate");
    if (!most || *most <= 0 || spec.count <= static_cast<std::uint64_t>(*most)) return;
    result_.warnings.push_back(
        fmt::format("{} is sampled at {} Hz, not {}: kernel.perf_event_max_sample_rate allows no "
                    "more",
                    spec.name(), *most, spec.count));
    spec.count = *most;
  }

  void cap_timer(EventSpec& spec) {
    const auto shortest = static_cast<std::uint64_t>(machine_.shortest_timer_period);
    const std::uint64_t fastest = kSecond / shortest;
    if (options_.counting ||
        (spec.count_is_rate ? spec.count <= fastest : spec.count >= shortest)) {
      return;
    }
    result_.warnings.push_back(fmt::format(
        "{} is sampled at {} Hz: this kernel has no high-resolution timers", spec.name(), fastest));
    spec.count = spec.count_is_rate ? fastest : shortest;
  }

  // Fills in what the spec's own fields say.
  ResolvedEvent complete(ResolvedEvent resolved, EventSpec spec) {
    cap_rate(spec);
    if (resolved.event.kind == EventKind::kTimer) cap_timer(spec);
    Event& event = resolved.event;
    event.name = spec.name();
    event.count = spec.count_is_rate ? 0 : spec.count;
    event.frequency_hz = spec.count_is_rate ? static_cast<std::uint32_t>(spec.count) : 0;
    event.kernel = spec.kernel;
    event.user = spec.user;
    resolved.spec = spec.text(!options_.counting);
    for (Encoding& encoding : resolved.encodings) {
      perf_event_attr& attr = encoding.attr;
      attr.size = sizeof attr;
      attr.freq = spec.count_is_rate ? 1 : 0;
      // The kernel gives precision only to events that sample, even if nobody reads the samples.
      attr.sample_period = options_.counting && attr.precise_ip != 0 ? kRareSamples : spec.count;
      attr.exclude_kernel = attr.exclude_hv = spec.kernel ? 0 : 1;
      attr.exclude_user = spec.user ? 0 : 1;
    }
    return resolved;
  }

  // Reports would add up two events that differ only in their count, and so double the total.
  void keep(ResolvedEvent resolved) {
    const Event& event = resolved.event;
    for (const ResolvedEvent& earlier : result_.events) {
      const Event& other = earlier.event;
      if (other.name == event.name && other.unit_mask_name == event.unit_mask_name &&
          other.kernel == event.kernel && other.user == event.user) {
        result_.notes.push_back(
            fmt::format("{} was asked for twice: only {} is used.", event.name, earlier.spec));
        return;
      }
    }
    result_.events.push_back(std::move(resolved));
  }

  const ResolveOptions& options_;
  const Machine& machine_;
  Probes probes_;
  std::string typed_;  // The spec that is being added.
  std::optional<Counters> counters_;
  std::vector<Fallback> fallen_back_;
  std::size_t fallback_position_ = 0;
  Resolution result_;
};

}  // namespace

bool Encoding::applies_to(int cpu) const {
  if (std::ranges::binary_search(cpus, cpu)) return true;
  return is_for_one_core_type() ? covers_later(cpu) : cpus.empty();
}

const Encoding* ResolvedEvent::encoding_for(int cpu) const {
  for (const Encoding& encoding : encodings) {
    if (encoding.applies_to(cpu)) return &encoding;
  }
  return nullptr;
}

Resolution resolve_events(const std::vector<std::string>& specs, const ResolveOptions& options,
                          const Machine& machine) {
  if (specs.size() > kMostEvents) {
    throw Error(fmt::format("{} events were given, and the most is {}", specs.size(), kMostEvents),
                "measure the rest in another run");
  }
  Resolver resolver(options, machine);
  if (specs.empty()) resolver.add_default();
  for (const std::string& spec : specs) {
    try {
      resolver.add(spec);
    } catch (const Error& error) {
      if (std::string_view(error.what()).find(trim(spec)) != std::string_view::npos) throw;
      throw Error(fmt::format("{} (in {})", error.what(), trim(spec)), error.fix());
    }
  }
  return resolver.finish();
}

}  // namespace oprof
