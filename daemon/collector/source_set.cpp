#include "daemon/collector/source_set.h"

#include <map>
#include <utility>

#include "daemon/sources/heap/heap_source.h"
#include "daemon/sources/perf/perf_source.h"
#include "daemon/sources/probes/probes.h"
#include "daemon/sources/trace/trace.h"
#include "daemon/sources/waits/waits.h"

namespace oprof {
namespace {

constexpr void (*kSourceKinds[])(const SourceConfig&, Sources&) = {
    open_perf_source, open_wait_sources, open_heap_source, open_probe_source, open_trace_source,
};

}  // namespace

SourceSet open_sources(SourceConfig config) {
  SourceSet set;
  // Sources may give the same place to events that they add to the settings'.
  std::map<std::pair<std::size_t, std::string>, std::uint32_t> listed;
  config.add_event = [&listed, add = config.add_event](std::size_t place, const Event& event) {
    if (place == kUnlistedEvent) return add(place, event);
    return listed[{place, event.name}] = add(place, event);
  };
  for (const auto open : kSourceKinds) open(config, set.all);
  for (const auto& [place, number] : listed) set.event_order.push_back(number);
  for (const auto& source : set.all) {
    const SourceTraits own = source->traits();
    set.traits.samples_per_second += own.samples_per_second;
    set.traits.kernel_percent += own.kernel_percent;
    set.traits.copies_stacks |= own.copies_stacks;
    set.traits.needs_polling |= own.needs_polling;
    Nanoseconds& least = set.traits.time_to_fill;
    if (own.time_to_fill != 0 && (least == 0 || own.time_to_fill < least)) least = own.time_to_fill;
  }
  return set;
}

}  // namespace oprof
