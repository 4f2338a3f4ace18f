#include "events/probes.h"

#include <fmt/format.h>
#include <linux/hw_breakpoint.h>

#include <cerrno>
#include <memory>

#include "events/probe_site.h"
#include "events/timed_calls.h"
#include "events/usdt.h"
#include "libop/base/text.h"
#include "libop/image/go_table.h"

namespace oprof {
namespace {

std::uint32_t breakpoint_type(std::string_view access) {
  const auto bit = [access](char letter, std::uint32_t type) {
    return access.find(letter) != std::string_view::npos ? type : 0;
  };
  return bit('r', HW_BREAKPOINT_R) | bit('w', HW_BREAKPOINT_W) | bit('x', HW_BREAKPOINT_X);
}

perf_event_attr parse_watchpoint(const EventSpec& spec) {
  const auto refuse = [&](std::string_view cause, const std::string& fix) {
    return Error(fmt::format("Invalid watchpoint {}: {}", spec.name(), cause), fix);
  };
  perf_event_attr attr{};
  attr.type = PERF_TYPE_BREAKPOINT;
  attr.bp_type = breakpoint_type(spec.words[1]);
  const bool on_code = (attr.bp_type & HW_BREAKPOINT_X) != 0;
  if (on_code && attr.bp_type != HW_BREAKPOINT_X) {
    throw refuse("x cannot be combined with r or w", "give two events");
  }
  const auto parts = split(spec.words[0], '/');
  const auto address = parse_unsigned(parts[0]);
  if (!address || parts.size() > 2) {
    throw refuse("the address is not a number", "write it as in mem:0x404040/8:w");
  }
#if defined(__x86_64__)
  constexpr std::uint64_t kCodeLength = sizeof(long);  // x86 takes no other.
#else
  constexpr std::uint64_t kCodeLength = 4;
#endif
  const std::uint64_t usual = on_code ? kCodeLength : *address % 4 == 0 ? 4 : 1;
  const std::uint64_t length = parts.size() == 2 ? parse_unsigned(parts[1]).value_or(0) : usual;
  if (length != 1 && length != 2 && length != 4 && length != 8) {
    throw refuse("the length must be 1, 2, 4 or 8", "watch a longer range with several events");
  }
  if (!on_code && *address % length != 0) {
    throw refuse("the address must be a multiple of the length", "give a shorter length");
  }
  attr.bp_addr = *address;
  attr.bp_len = length;
  return attr;
}

ProbePlan plan_hits(const EventSpec& spec, const std::vector<ProbeField>& fields,
                    std::uint64_t offset = 0) {
  return {.sites = {{offset, bpf::kSiteHit}},
          .functions = {{{spec.words.back()}}},
          .values = {{spec, fields}}};
}

// Past a function's first instruction, its arguments may be anywhere.
void require_entry(const std::string& site) {
  const SymbolAndOffset parts = split_symbol_offset(site);
  if (parts.offset == 0) return;
  throw Error("Arguments can be read only at the start of a function", "probe " + parts.symbol);
}

}  // namespace

const Tracepoints& Probes::tracepoints() {
  if (!tracepoints_) tracepoints_.emplace();
  return *tracepoints_;
}

std::optional<std::uint64_t> Probes::tracepoint_id(std::string& subsystem, std::string& event) {
  if (const auto id = tracepoints().id(subsystem, event)) return id;
  const std::string wanted = subsystem + ":" + event;
  for (const std::string& name : tracepoints().names()) {
    if (!equals_ignoring_case(name, wanted)) continue;
    event = name.substr(subsystem.size() + 1);
    subsystem = name.substr(0, subsystem.size());
    return tracepoints().id(subsystem, event);
  }
  return std::nullopt;
}

bool Probes::is_tracepoint(const std::string& subsystem, const std::string& event) {
  if (is_glob(subsystem) || is_glob(event)) return true;
  std::string words[] = {subsystem, event};
  return tracepoint_id(words[0], words[1]).has_value();
}

std::optional<std::uint32_t> Probes::pmu_type(const std::string& name) const {
  return read_kernel_number(fmt::format("{}/{}/type", machine_.pmu_directory, name));
}

std::string Probes::obstacle(EventSource source) {
  if (source == EventSource::kTracepoint) return tracepoints().obstacle();
  const bool in_file = source == EventSource::kUprobe || source == EventSource::kCalls ||
                       source == EventSource::kUsdt;
  if (in_file && !pmu_type("uprobe")) {
    return "this kernel was built without uprobes (CONFIG_UPROBE_EVENTS)";
  }
  if (source == EventSource::kKprobe && !pmu_type("kprobe")) {
    return "this kernel was built without kprobes (CONFIG_KPROBE_EVENTS)";
  }
  if (source == EventSource::kWatchpoint && !pmu_type("breakpoint")) {
    return "this kernel was built without watchpoints (CONFIG_HAVE_HW_BREAKPOINT)";
  }
  return {};
}

Probe Probes::find(EventSpec& spec) {
  const bool times_kernel = spec.source == EventSource::kCalls && spec.words[0] == kKernelWord;
  if (const std::string reason = obstacle(times_kernel ? EventSource::kKprobe : spec.source);
      !reason.empty()) {
    throw Unavailable(fmt::format("Cannot use event {}: {}", spec.name(), reason),
                      times_kernel ? "operf -e SYSCALL_TIME times system calls without them" : "");
  }
  if (spec.source == EventSource::kTracepoint) return tracepoint(spec);
  if (spec.source == EventSource::kUprobe) return uprobe(spec);
  if (spec.source == EventSource::kCalls) return calls(spec);
  if (spec.source == EventSource::kUsdt) return usdt(spec);
  return spec.source == EventSource::kKprobe ? kprobe(spec) : watchpoint(spec);
}

std::vector<EventSpec> Probes::expand(const EventSpec& spec) {
  const std::string glob = to_lower(join(spec.words, ":"));
  if (spec.source != EventSource::kTracepoint || !is_glob(glob) ||
      !tracepoints().obstacle().empty()) {
    return {spec};
  }
  std::vector<EventSpec> specs;
  for (const std::string& name : tracepoints().names()) {
    const std::size_t colon = name.find(':');
    if (!glob_matches(glob, to_lower(name))) continue;
    specs.emplace_back(spec).words = {name.substr(0, colon), name.substr(colon + 1)};
  }
  matched_tracepoints_ += specs.size();
  if (matched_tracepoints_ > kMostTracepoints) {
    throw Error(fmt::format("{} tracepoints match, and the most is {}", matched_tracepoints_,
                            kMostTracepoints),
                "give a narrower glob");
  }
  return specs.empty() ? std::vector{spec} : specs;
}

Probe Probes::planned(std::string description, ProbePlan plan) const {
  if (plan.attr.type != PERF_TYPE_TRACEPOINT) {
    plan.attr.type = pmu_type(plan.file ? "uprobe" : "kprobe").value_or(0);
  }
  return {std::move(description), {}, std::make_shared<const ProbePlan>(std::move(plan))};
}

Probe Probes::tracepoint(EventSpec& spec) {
  const auto id = tracepoint_id(spec.words[0], spec.words[1]);
  if (!id) {
    const auto nearest = nearest_words(join(spec.words, ":"), tracepoints().names());
    throw Error(
        fmt::format("Cannot find event {}: this kernel has no such tracepoint", spec.name()),
        nearest.empty() ? "ophelp --tracepoints lists them"
                        : fmt::format("did you mean {}?", join(nearest, " or ")));
  }
  // BPF, which reads values, sees each hit as one.
  const bool counts_time = spec.name().starts_with("sched:sched_stat_") && !spec.reads_values();
  Probe probe{.description = counts_time ? "Nanoseconds that the tracepoint states"
                                         : "Hits of the tracepoint"};
  probe.encoding.attr.type = PERF_TYPE_TRACEPOINT;
  probe.encoding.attr.config = *id;
  if (!spec.reads_values()) return probe;
  const auto format = tracepoints().read(fmt::format("events/{}/format", join(spec.words, "/")));
  ProbePlan plan = plan_hits(spec, tracepoint_fields(format.value_or("")));
  plan.attr = probe.encoding.attr;
  return planned(probe.description, std::move(plan));
}

Encoding Probes::dynamic_probe(const std::string& pmu, std::string target,
                               std::uint64_t offset) const {
  Encoding encoding{.probe_target = std::make_shared<const std::string>(std::move(target))};
  encoding.attr.type = pmu_type(pmu).value_or(0);
  encoding.attr.config1 = reinterpret_cast<std::uintptr_t>(encoding.probe_target->c_str());
  encoding.attr.config2 = offset;
  return encoding;
}

Probe Probes::uprobe(EventSpec& spec) const {
  spec.words[0] = find_probed_file(spec.words[0]);
  const char* description = "Calls of the function";
  if (!spec.reads_values()) {
    const std::uint64_t offset = find_probe_offset(ElfFile::open(spec.words[0]), spec.words[1]);
    return {description, dynamic_probe("uprobe", spec.words[0], offset)};
  }
  require_entry(spec.words[1]);
  const auto file = ProbedFile::open(spec.words[0]);
  const CallingConvention convention = !file->elf.is_64_bit()    ? CallingConvention::kC32
                                       : is_go_binary(file->elf) ? CallingConvention::kGo
                                                                 : CallingConvention::kC;
  ProbePlan plan = plan_hits(spec, argument_fields(convention, /*with_result=*/false),
                             find_probe_offset(file->elf, spec.words[1]));
  plan.file = file;
  return planned(description, std::move(plan));
}

Probe Probes::calls(EventSpec& spec) const {
  const char* description = "Self time of timed calls, in nanoseconds";
  if (spec.words[0] == kKernelWord) return planned(description, plan_calls_in_kernel(spec));
  spec.words[0] = find_probed_file(spec.words[0]);
  return planned(description, plan_calls_in_file(spec));
}

Probe Probes::usdt(EventSpec& spec) const {
  spec.words[0] = find_probed_file(spec.words[0]);
  return planned("Hits of the USDT probe", plan_usdt(spec));
}

Probe Probes::kprobe(const EventSpec& spec) const {
  const SymbolAndOffset site = split_symbol_offset(spec.words[0]);
  Probe probe{"Calls of the kernel function", dynamic_probe("kprobe", site.symbol, site.offset)};
  const int refusal = machine_.refusal_of(probe.encoding.attr);
  if (refusal != 0 && refusal != EACCES && refusal != EPERM) {
    throw explain_kprobe_refusal(site.symbol, refusal);
  }
  if (!spec.reads_values()) return probe;
  require_entry(spec.words[0]);
  ProbePlan plan = plan_hits(spec, argument_fields(CallingConvention::kC, /*with_result=*/false));
  plan.functions[0].names = {site.symbol};
  return planned(probe.description, std::move(plan));
}

Probe Probes::watchpoint(EventSpec& spec) const {
  Probe probe{"Accesses to the address", {parse_watchpoint(spec)}};
  perf_event_attr trial = probe.encoding.attr;
  spec.words[0] = fmt::format("{:#x}/{}", trial.bp_addr, trial.bp_len);
  const bool in_kernel = static_cast<std::int64_t>(trial.bp_addr) < 0;
  trial.exclude_kernel = in_kernel ? 0 : 1;
  const int refusal = machine_.refusal_of(trial);
  if (refusal == 0 || refusal == EACCES || refusal == EPERM) return probe;
  if (refusal == EINVAL && trial.bp_type == HW_BREAKPOINT_R) {
    throw Unavailable(
        fmt::format("Cannot use event {}: this CPU cannot watch reads alone", spec.name()),
        "watch rw, and subtract w");
  }
  throw Unavailable(fmt::format("Cannot use event {}: the kernel refuses that watchpoint: {}",
                                spec.name(), errno_text(refusal)));
}

}  // namespace oprof
