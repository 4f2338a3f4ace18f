#include "control/import/perf_events.h"

#include <fmt/format.h>

#include <map>
#include <tuple>

#include "events/names.h"

namespace oprof {
namespace {

// "cycles:ppp" and "cycles/period=9/" are the event cycles, but "sched:sched_switch" and
// "cpu/event=9/" are names as they stand.
std::string without_modifiers(const std::string& name) {
  if (std::string first = name.substr(0, name.find('/')); find_generic_event(first) != nullptr)
    return first;
  const std::size_t colon = name.rfind(':');
  const bool modifiers = colon != std::string::npos &&
                         name.find_first_not_of("ukhpPGHISDWebR", colon + 1) == std::string::npos;
  return modifiers ? name.substr(0, colon) : name;
}

std::string name_by_encoding(const perf_event_attr& attr, const PerfFeatures& features) {
  for (const GenericEvent& generic : generic_events()) {
    // The upper half may give a type of core.
    if (generic.type == attr.type && generic.config == (attr.config & 0xffffffff))
      return generic.name;
  }
  if (attr.type == PERF_TYPE_RAW) return fmt::format("r{:x}", attr.config);
  if (attr.type == PERF_TYPE_BREAKPOINT) return fmt::format("mem:{:#x}", attr.bp_addr);
  if (attr.type != PERF_TYPE_TRACEPOINT) return fmt::format("type{}-r{:x}", attr.type, attr.config);
  const std::string name = features.tracepoint_name(attr.config);
  return name.empty() ? fmt::format("tracepoint-{}", attr.config) : name;
}

EventKind kind_of_attr(const perf_event_attr& attr) {
  if (attr.type == PERF_TYPE_TRACEPOINT || attr.type == PERF_TYPE_BREAKPOINT) {
    return EventKind::kProbe;
  }
  if (attr.type != PERF_TYPE_SOFTWARE) return EventKind::kHardware;
  return is_perf_clock(attr) ? EventKind::kTimer : EventKind::kSoftware;
}

Event describe_event(const PerfEventEntry& entry, const PerfFeatures& features) {
  const perf_event_attr& attr = entry.attr;
  if (is_off_cpu(entry)) {
    return {.name = "OFF_CPU", .description = "as recorded by perf", .kind = EventKind::kOffCpu};
  }
  Event event{.name = without_modifiers(entry.name),
              .description = "as recorded by perf",
              .kind = kind_of_attr(attr),
              .kernel = attr.exclude_kernel == 0,
              .user = attr.exclude_user == 0};
  // A clock goes by what ran, and not by its name: perf too falls back to one without counters.
  if (event.name.empty() || is_perf_clock(attr)) event.name = name_by_encoding(attr, features);
  if (attr.freq != 0) {
    event.frequency_hz = attr.sample_freq;
  } else {
    event.count = attr.sample_period;
  }
  return event;
}

}  // namespace

bool is_perf_clock(const perf_event_attr& attr) {
  return attr.type == PERF_TYPE_SOFTWARE && attr.config <= PERF_COUNT_SW_TASK_CLOCK;
}

bool is_off_cpu(const PerfEventEntry& entry) {
  return entry.attr.type == PERF_TYPE_SOFTWARE && entry.attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
         entry.name.starts_with("offcpu-time");
}

std::vector<Event> describe_events(const PerfFile& file) {
  std::vector<Event> events;
  events.reserve(file.events().size());
  std::map<std::tuple<std::string, bool, bool>, int> uses;
  for (const PerfEventEntry& entry : file.events()) {
    Event& event = events.emplace_back(describe_event(entry, file.features()));
    const int use = ++uses[{event.name, event.kernel, event.user}];
    if (use > 1) event.name += fmt::format("#{}", use);
  }
  return events;
}

}  // namespace oprof
