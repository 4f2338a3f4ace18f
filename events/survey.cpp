#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "events/counters.h"
#include "events/listing.h"
#include "events/open.h"
#include "events/probes.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

class Survey {
 public:
  explicit Survey(const Machine& machine)
      : machine_(machine), counters_(machine, /*sampling=*/true), probes_(machine) {}

  EventList take() {
    const bool has_counters = counters_.any_available();
    name_cpu(has_counters);
    if (has_counters) add_model_events();
    add_portable_events();
    add_sysfs_events();
    if (has_counters) list_.families.push_back({"rNNN", "a raw event code, in hexadecimal"});
    if (!missing_.empty()) {
      if (!has_counters) missing_.emplace_back("the CPU's own events, and raw rNNN");
      list_.unavailable.push_back(
          {join(missing_, ", "),
           fmt::format("{}. opcontrol and operf sample TIMER in their place",
                       has_counters ? "this CPU has no counter for these" : counters_.obstacle())});
    }
    if (!machine_.try_open) add_what_needs_the_kernel();
    return std::move(list_);
  }

 private:
  void name_cpu(bool has_counters) {
    list_.cpu_type = "CPU with timer interrupt";
    if (!has_counters) return;
    const auto model = counters_.pfm().model();
    list_.cpu_type = model ? model->description : cpu_info("model name").value_or("generic");
    list_.counters = model ? model->counters : 0;
  }

  [[nodiscard]] bool is_listed(std::string_view name) const {
    return std::any_of(list_.events.begin(), list_.events.end(), [name](const ListedEvent& event) {
      return equals_ignoring_case(event.name, name);
    });
  }

  std::optional<Counter> try_counter(const std::string& name, const std::string& mask = {}) {
    try {
      auto counter = counters_.find({.words = {name}, .unit_mask = mask});
      return counter && !counter->encodings.empty() ? counter : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  static std::string described(const Counter& counter) {
    if (!counter.partial) return counter.description;
    return fmt::format("{}; only on CPUs {}", counter.description, counter.cpu_list());
  }

  void add_model_events() {
    for (ModelEvent& event : counters_.pfm().events()) {
      auto counter = try_counter(event.name);
      if (!counter && !event.masks.empty()) counter = try_counter(event.name, event.masks[0].name);
      if (!counter) {
        missing_.push_back(event.name);
        continue;
      }
      list_.events.push_back({event.name, event.description, event.code, counter->minimum_count,
                              std::move(event.masks)});
    }
  }

  void add_counter(const std::string& name) {
    if (is_listed(name)) return;
    const auto counter = try_counter(name);
    if (!counter) return missing_.push_back(name);
    const std::string preface =
        counter->stands_in ? fmt::format("Its near neighbour {} stands in: ", counter->name) : "";
    list_.events.push_back({name, preface + described(*counter),
                            counter->encodings[0].attr.config & 0xffffffff,
                            counter->minimum_count});
  }

  void add_portable_events() {
    for (const GenericEvent& event : generic_events()) {
      if (event.kind == EventKind::kHardware) add_counter(event.name);
    }
    for (const LegacyEvent& event : legacy_events()) {
      if (event.generic != "TIMER") add_counter(std::string(event.name));
    }
    for (const GenericEvent& event : generic_events()) {
      if (event.kind != EventKind::kHardware) add_software(event);
    }
  }

  [[nodiscard]] std::string software_obstacle(const GenericEvent& event) const {
    if (is_wait(event.kind) || event.kind == EventKind::kIrqTime) {
      if (machine_.try_open) return {};
      if (!path_exists("/sys/kernel/btf/vmlinux")) {
        return "this kernel does not describe its types to BPF (CONFIG_DEBUG_INFO_BTF)";
      }
      if (::geteuid() != 0) return "only root may load the BPF program that measures it";
      const Tracepoints tracepoints;
      const bool lacks_locks = event.kind == EventKind::kLockWait &&
                               tracepoints.obstacle().empty() &&
                               !tracepoints.id("lock", "contention_begin");
      return lacks_locks ? "it needs lock:contention_begin, from Linux 5.19" : "";
    }
    perf_event_attr attr{};
    attr.type = event.type;
    attr.config = event.config;
    attr.sample_period = event.minimum_count();
    attr.exclude_kernel = event.only_in_kernel() ? 0 : 1;
    const int refusal = machine_.refusal_of(attr);
    if (refusal == 0) return {};
    if (refusal == ENOENT) return "this kernel is too old for it";
    return explain_open_failure({.name = "it"}, attr, {.pid = 0}, refusal).describe();
  }

  void add_unavailable(const std::string& name, const std::string& reason) {
    for (EventFamily& family : list_.unavailable) {
      if (family.remark != reason) continue;
      family.names += ", " + name;
      return;
    }
    list_.unavailable.push_back({name, reason});
  }

  void add_software(const GenericEvent& event) {
    if (const std::string reason = software_obstacle(event); !reason.empty()) {
      return add_unavailable(event.name, reason);
    }
    const std::string alias = event.alias.empty() ? "" : fmt::format("; also {}", event.alias);
    list_.events.push_back(
        {event.name, event.description + alias, event.config, event.minimum_count()});
  }

  void add_sysfs_events() {
    for (const Pmu& pmu : counters_.pmus()) {
      std::vector<std::string> counted;
      for (const std::string& name : pmu.event_names()) {
        if (!pmu.is_core) {
          counted.push_back(fmt::format("{}/{}/", pmu.name, name));
        } else if (find_generic_event(name) == nullptr) {
          add_counter(name);
        }
      }
      if (!counted.empty()) list_.families.push_back({join(counted, ", "), "for ocount only"});
    }
  }

  void add_family(EventSource source, const std::string& form, const std::string& remark) {
    std::string reason = probes_.obstacle(source);
    const bool needs_root =
        source != EventSource::kTracepoint && source != EventSource::kWatchpoint;
    if (reason.empty() && needs_root && ::geteuid() != 0) reason = "only root may place probes";
    if (reason.empty()) return list_.families.push_back({form, remark});
    add_unavailable(form, reason);
  }

  void add_what_needs_the_kernel() {
    add_family(EventSource::kTracepoint, "SUBSYSTEM:EVENT",
               fmt::format("any of {} tracepoints, which ophelp --tracepoints lists",
                           probes_.tracepoints().names().size()));
    add_family(EventSource::kUprobe, "uprobe:PATH:SYMBOL",
               "calls of a function in a program or library");
    add_family(EventSource::kKprobe, "kprobe:SYMBOL", "calls of a function in the kernel");
    add_family(EventSource::kUsdt, "usdt:PATH:[PROVIDER:]NAME", "a probe that a program declares");
    add_family(EventSource::kCalls, "calls:FILE:GLOB",
               "calls and times of functions in a program or library");
    add_family(EventSource::kKprobe, "calls:kernel:GLOB", "the same in the kernel");
    add_family(EventSource::kWatchpoint, "mem:ADDRESS[/LENGTH][:rwx]", "accesses to an address");
  }

  const Machine& machine_;
  Counters counters_;
  Probes probes_;
  std::vector<std::string> missing_;
  EventList list_;
};

}  // namespace

EventList survey_events(const Machine& machine) { return Survey(machine).take(); }

}  // namespace oprof
