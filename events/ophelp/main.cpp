#include <fmt/format.h>

#include <string>
#include <vector>

#include "events/counters.h"
#include "events/cpus.h"
#include "events/listing.h"
#include "events/resolve.h"
#include "events/tracepoints.h"
#include "libop/base/command_line.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::uint64_t kCallgraphFactor = 15;

struct HelpRequest {
  Machine machine;
  std::vector<std::string> specs;
  bool ignore_count = false;
  bool callgraph = false;
};

Resolution resolve_aloud(const HelpRequest& request) {
  if (request.specs.empty()) throw Error("no event was given", "name one, as in TIMER:997Hz");
  Resolution resolution =
      resolve_events(request.specs, {.counting = request.ignore_count, .stacks = request.callgraph},
                     request.machine);
  for (const std::string& text : resolution.notes) note(text);
  for (const std::string& text : resolution.warnings) warn(text);
  for (const ResolvedEvent& event : resolution.events) {
    if (event.unsupported.empty()) continue;
    throw Error(fmt::format("Cannot count {}: {}", event.event.name, event.unsupported));
  }
  return resolution;
}

ResolvedEvent only_event(const HelpRequest& request) {
  if (request.specs.size() > 1)
    throw Error("more than one event was given", "ask for one at a time");
  return resolve_aloud(request).events.front();
}

void print_code(const HelpRequest& request) {
  for (const ListedEvent& event : survey_events(request.machine).events) {
    if (request.specs.size() == 1 && equals_ignoring_case(event.name, request.specs[0])) {
      return fmt::print("{}\n", event.code);
    }
  }
  const ResolvedEvent event = only_event(request);
  if (!event.event.requested.empty()) {
    throw Error(fmt::format("{} has no code on this machine", request.specs[0]),
                "name a CPU that has it, with --cpu-type");
  }
  fmt::print("{}\n", event.encodings.empty() ? 0 : event.encodings[0].attr.config);
}

void check_events(const HelpRequest& request) {
  for (const ResolvedEvent& resolved : resolve_aloud(request).events) {
    const Event& event = resolved.event;
    if (!request.callgraph || event.kind != EventKind::kHardware || event.count == 0) continue;
    const auto counter = Counters(request.machine, /*sampling=*/true)
                             .find({.words = {event.name}, .unit_mask = event.unit_mask_name});
    const std::uint64_t minimum = kCallgraphFactor * (counter ? counter->minimum_count : 1);
    if (event.count < minimum) {
      throw Error(fmt::format("Count {} for event {} is below the minimum {}", event.count,
                              event.name, minimum),
                  "call graphs need 15 times the usual minimum");
    }
  }
  // The kernel assigns the real counters, and shares them out if there are too few.
  for (std::size_t i = 0; i < request.specs.size(); ++i) fmt::print("{} ", i);
  fmt::print("\n");
}

void print_unit_mask(const HelpRequest& request) {
  const Event event = only_event(request).event;
  if (event.unit_mask > 0xff) return fmt::print("{}\n", event.unit_mask_name);
  fmt::print("{}\n", event.unit_mask);
}

void print_extra_mask(const HelpRequest& request) {
  // Edge, any-thread, invert and counter mask, in x86's event select register.
  constexpr std::uint64_t kExtraBits = 0xffa40000;
  const ResolvedEvent event = only_event(request);
  const bool has_mask = !event.event.unit_mask_name.empty();
  fmt::print("{}\n", has_mask ? event.encodings[0].attr.config & kExtraBits : 0);
}

void print_encodings(const HelpRequest& request) {
  for (const ResolvedEvent& event : resolve_aloud(request).events) {
    if (event.encodings.empty()) fmt::print("{}\n", printable(event.spec));
    for (const Encoding& encoding : event.encodings) {
      const perf_event_attr& attr = encoding.attr;
      fmt::print("{} type={} config={:#x} config1={:#x} config2={:#x} precise={} cpus={}\n",
                 printable(event.spec), attr.type, attr.config,
                 encoding.probe_target ? 0 : attr.config1, attr.config2,
                 static_cast<int>(attr.precise_ip),
                 encoding.awaits_cpus()  ? "offline"
                 : encoding.cpus.empty() ? "all"
                                         : format_cpu_list(encoding.cpus));
    }
  }
}

void print_tracepoints(const HelpRequest& request) {
  const Tracepoints tracepoints;
  if (!tracepoints.obstacle().empty()) throw Error(tracepoints.obstacle());
  for (const std::string& name : tracepoints.names()) {
    bool wanted = request.specs.empty();
    for (const std::string& glob : request.specs) wanted |= glob_matches("*" + glob + "*", name);
    if (wanted) fmt::print("{}\n", name);
  }
}

void print_cpu_type(const HelpRequest& request) {
  fmt::print("{}\n", survey_events(request.machine).cpu_type);
}

void print_default_event(const HelpRequest& request) {
  fmt::print("{}\n", resolve_events({}, {}, request.machine).events.front().spec);
}

void print_xml(const HelpRequest& request) {
  fmt::print("{}", event_list_xml(survey_events(request.machine)));
}

int run_ophelp(int argc, char** argv) {
  CommandLine line({.name = "ophelp",
                    .operands = "[EVENT...]",
                    .summary = "List the events that this machine can sample, or print one's code.",
                    .examples = "ophelp\n"
                                "ophelp --tracepoints block:\n"
                                "ophelp --check-events L2_CACHE_MISS:500 page-faults\n"
                                "ophelp --cpu-type=i386/skylake"});
  HelpRequest request;
  std::string cpu_type;
  void (*action)(const HelpRequest&) = nullptr;
  const auto offer = [&](const char* name, char letter, const char* help, decltype(action) chosen) {
    line.flag(name, letter, help, [&action, chosen] {
      if (action != nullptr && action != chosen) {
        throw Error("more than one thing was asked for", "run ophelp once for each");
      }
      action = chosen;
    });
  };
  offer("xml", 'X', "list the events as XML", print_xml);
  offer("tracepoints", 't', "list the tracepoints, or those that hold a word", print_tracepoints);
  offer("get-cpu-type", 'r', "print the type of CPU", print_cpu_type);
  offer("get-default-event", 'd', "print the default event", print_default_event);
  offer("check-events", 'e', "check the events, and print a number for each", check_events);
  offer("unit-mask", 'u', "print the event's unit mask", print_unit_mask);
  offer("extra-mask", 'E', "print the other bits that its unit mask sets", print_extra_mask);
  offer("encode", 0, "print what the kernel is given for the events", print_encodings);
  line.option("cpu-type", 'c', "TYPE", "act for another CPU, such as i386/skylake or skl",
              cpu_type);
  line.flag("ignore-count", 'i', "read events as ocount does, with no count", request.ignore_count);
  line.option("callgraph", 0, "DEPTH", "check the events for use with call graphs",
              [&](const std::string& value) {
                const auto depth = parse_unsigned(value);
                if (!depth) throw Error("--callgraph takes a number, not " + value);
                request.callgraph = *depth > 0;
              });
  const auto operands = line.parse(argc, argv);
  if (!operands) return 0;
  request.specs = *operands;
  if (!cpu_type.empty()) request.machine = Machine::of_type(cpu_type);

  if (action != nullptr) {
    action(request);
  } else if (request.specs.empty()) {
    fmt::print("{}", list_events(request.machine));
  } else {
    print_code(request);
  }
  return 0;
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("ophelp", [&] { return oprof::run_ophelp(argc, argv); });
}
