#include "events/counters.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "events/cpus.h"
#include "events/unit_masks.h"
#include "libop/base/error.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

// On a hybrid CPU, the upper half of a generic event's config says which type of core it is for.
constexpr int kCoreTypeShift = 32;
// Architectural Arm events have the same code on every core; higher codes are each model's own.
constexpr std::uint64_t kArmCommonEvents = 0x40;

bool is_denial(int errnum) { return errnum == EACCES || errnum == EPERM; }

void refuse_any_mask(const EventSpec& spec) {
  if (spec.unit_mask.empty()) return;
  refuse_unit_mask({.name = spec.name()}, spec.unit_mask);
}

int first_cpu(const std::vector<int>& cpus) { return cpus.empty() ? -1 : cpus.front(); }

}  // namespace

std::string Counter::cpu_list() const {
  std::vector<int> cpus;
  for (const Encoding& one : encodings) cpus.insert(cpus.end(), one.cpus.begin(), one.cpus.end());
  std::ranges::sort(cpus);
  return cpus.empty() ? "that are now offline" : format_cpu_list(cpus);
}

Counters::Counters(Machine machine, bool sampling)
    : machine_(std::move(machine)), sampling_(sampling), pmus_(read_pmus(machine_.pmu_directory)) {
  for (const Pmu& pmu : pmus_) {
    if (pmu.is_core) cores_.push_back(pmu);
  }
}

const Pfm& Counters::pfm() {
  if (!pfm_) pfm_.emplace(machine_.cpu_type);
  return *pfm_;
}

// By what the kernel says of its counters, and else by the CPU's name.
Counters::Family Counters::family() const {
  for (const Pmu& core : cores_) {
    if (core.name.starts_with("arm") || core.name.starts_with("apple")) return Family::kArm;
    const std::uint64_t misses = core.config_of("cache-misses").value_or(0);
    if (misses == 0x412e) return Family::kIntel;
    if (misses == 0x0964 || misses == 0x077e) return Family::kAmd;
  }
  const std::string& model = machine_.cpu_type;
  if (model.starts_with("arm")) return Family::kArm;
  if (!model.empty()) return model.starts_with("amd") ? Family::kAmd : Family::kIntel;
  const auto vendor = cpu_info("vendor_id");
  if (vendor == "GenuineIntel") return Family::kIntel;
  return vendor == "AuthenticAMD" ? Family::kAmd : Family::kOther;
}

// User mode only, which needs the least privilege.
perf_event_attr Counters::trial_of(perf_event_attr attr) const {
  attr.size = sizeof attr;
  attr.exclude_kernel = attr.exclude_hv = 1;
  attr.sample_period = sampling_ || attr.precise_ip != 0 ? 1'000'000 : 0;
  return attr;
}

// Intel's mem-loads and mem-stores, however they were spelled: PEBS alone counts them.
bool Counters::samples_memory(const perf_event_attr& attr) const {
  constexpr std::uint64_t kEventAndMask = 0xffff;
  return std::ranges::any_of(cores_, [&](const Pmu& core) {
    const std::uint64_t code = attr.config & kEventAndMask;
    return core.type == attr.type &&
           (core.config_of("mem-loads") == code || core.config_of("mem-stores") == code);
  });
}

// Adds the encoding if the kernel takes it.
void Counters::offer(Counter& counter, perf_event_attr attr, const Pmu* core) {
  counter.needs_precision = counter.needs_precision || samples_memory(attr);
  if (counter.needs_precision) attr.precise_ip = 1;
  const bool one_type = core != nullptr && is_hybrid();
  const int cpu = one_type ? first_cpu(core->cpus) : -1;
  // A type of core cannot be asked until one of its CPUs is online.
  int refusal = one_type && core->cpus.empty() ? 0 : machine_.refusal_of(trial_of(attr), cpu);
  if (refusal == EOPNOTSUPP) {  // Apple's cores count only if told to leave guests out.
    attr.exclude_guest = 1;
    refusal = machine_.refusal_of(trial_of(attr), cpu);
  }
  // Without the right to try, assume the best: opening it will then explain the missing right.
  if (refusal == 0 || (is_denial(refusal) && !cores_.empty())) {
    Encoding& encoding = counter.encodings.emplace_back(Encoding{.attr = attr});
    if (one_type) {
      encoding.cpus = core->cpus;
      encoding.covers_later = [machine = machine_, pmu = *core, trial = trial_of(attr)](int later) {
        return std::ranges::binary_search(pmu.cpus_now(), later) &&
               machine.refusal_of(trial, later) == 0;
      };
    }
  } else {
    last_refusal_ = refusal;
  }
  counter.partial = one_type && counter.encodings.size() < cores_.size();
}

void Counters::offer_to_each_core(Counter& counter, const GenericEvent& event, bool name_the_core) {
  perf_event_attr attr{};
  attr.type = event.type;
  for (const Pmu& core : cores_) {
    attr.config = event.config | (name_the_core ? std::uint64_t{core.type} << kCoreTypeShift : 0);
    offer(counter, attr, &core);
  }
  if (std::ranges::all_of(counter.encodings, &Encoding::awaits_cpus)) counter.encodings.clear();
  for (Encoding& encoding : counter.encodings) encoding.needs_cpu = !name_the_core;
}

Counter Counters::generic(const GenericEvent& event) {
  Counter counter{.name = event.name,
                  .description = event.description,
                  .minimum_count = event.minimum_count(),
                  .counts_cycles = event.counts_cycles()};
  if (event.name.starts_with("cache-")) {
    const std::string what = event.name == "cache-misses" ? "Misses" : "Look-ups";
    const Family cpu = family();
    if (cpu == Family::kIntel) counter.description = what + " in the last-level cache";
    if (cpu == Family::kAmd) counter.description = what + " in the level 2 cache";
    if (cpu == Family::kArm) counter.description = what + " in the level 1 data cache";
  }
  if (is_hybrid()) {
    offer_to_each_core(counter, event, /*name_the_core=*/true);
    // Arm's driver cannot be told the type of core before Linux 6.6.
    if (counter.encodings.empty()) offer_to_each_core(counter, event, /*name_the_core=*/false);
    return counter;
  }
  perf_event_attr attr{};
  attr.type = event.type;
  attr.config = event.config;
  offer(counter, attr, nullptr);
  return counter;
}

std::optional<Counter> Counters::raw(const std::string& name) {
  const std::string lower = to_lower(name);
  if (!lower.starts_with('r')) return std::nullopt;
  const auto code = parse_unsigned(lower.substr(lower.starts_with("r0x") ? 3 : 1), 16);
  if (!code) return std::nullopt;
  Counter counter{.name = fmt::format("r{:x}", *code),
                  .description = fmt::format("Raw event {:#x}", *code)};
  perf_event_attr attr{};
  attr.type = PERF_TYPE_RAW;
  attr.config = *code;
  if (!is_hybrid()) {
    offer(counter, attr, nullptr);
    return counter;
  }
  for (const Pmu& core : cores_) {
    attr.type = core.type;
    offer(counter, attr, &core);
  }
  return counter;
}

std::optional<Counter> Counters::from_sysfs(const std::string& name) {
  std::optional<Counter> counter;
  for (const Pmu& core : cores_) {
    const auto spelling = core.find_event(name);
    if (!spelling) continue;
    if (!counter) {
      counter = Counter{.name = *spelling, .description = "The kernel's event of that name"};
    }
    perf_event_attr attr{};
    core.encode(*spelling, attr);
    offer(*counter, attr, &core);
  }
  return counter;
}

// "PMU/EVENT/" or "PMU/FIELD=VALUE,.../"
std::optional<Counter> Counters::from_terms(const std::string& name) {
  const auto parts = split(name, '/');
  if (parts.size() != 3 || parts[1].empty() || !parts[2].empty()) return std::nullopt;
  for (const Pmu& pmu : pmus_) {
    if (!equals_ignoring_case(pmu.name, parts[0])) continue;
    Counter counter{.name = to_lower(name), .description = "An event of the PMU " + pmu.name};
    perf_event_attr attr{};
    pmu.encode(parts[1], attr);
    if (pmu.is_core) {
      offer(counter, attr, &pmu);
    } else if (!sampling_) {
      counter.encodings.push_back({attr, pmu.cpus});
    } else {
      throw Error(fmt::format("Event {} can be counted, but not sampled", name), "use ocount");
    }
    return counter;
  }
  return std::nullopt;
}

std::optional<Counter> Counters::native(const std::string& name, const std::string& mask,
                                        bool must_fit) {
  const auto event = pfm().find(name);
  if (!event) return std::nullopt;
  const auto masked = apply_unit_mask(pfm(), *event, mask);
  if (!masked && must_fit) refuse_unit_mask(*event, mask);
  if (!masked) return std::nullopt;
  Counter counter{.name = event->name,
                  .description = masked->description,
                  .unit_mask = masked->mask,
                  .unit_mask_name = masked->mask_name,
                  .offers_precision = masked->offers_precision,
                  .needs_precision = masked->needs_precision};
  perf_event_attr attr = masked->attr;
  const bool common = event->model.starts_with("arm_") && attr.config < kArmCommonEvents;
  if (cores_.empty() || (!common && !is_hybrid())) {
    offer(counter, attr, nullptr);
    return counter;
  }
  for (const Pmu& core : cores_) {
    // The kernel opens an architectural event that the core lacks, and it then counts nothing.
    if (common ? !core.lists_event(attr.config) : core.type != masked->attr.type) continue;
    attr.type = core.type;
    offer(counter, attr, &core);
  }
  return counter;
}

// Only one that every type of core has.
std::optional<Counter> Counters::nearest_on_arm(const LegacyEvent& event) {
  for (const ArmEvent& choice : event.on_arm) {
    auto counter = from_sysfs(std::string(choice.name));
    if (!counter || counter->encodings.empty() || counter->partial) continue;
    counter->description = choice.description;
    counter->stands_in = !equals_ignoring_case(choice.name, event.name);
    if (!counter->stands_in) counter->name = event.name;
    return counter;
  }
  return std::nullopt;
}

// The kernel's generic event where that is the same thing, else this CPU's own event of that
// name, else a near neighbour.
Counter Counters::legacy(const LegacyEvent& event, const EventSpec& spec) {
  const std::string name(event.name);
  const bool plain = spec.unit_mask.empty() || unit_mask_number(spec.unit_mask) == event.usual_mask;
  if (auto counter = plain ? nearest_on_arm(event) : std::nullopt) return *counter;
  const bool exact = event.likeness == Likeness::kSame ||
                     (event.likeness == Likeness::kSameOnIntel && family() == Family::kIntel);
  Counter same = generic(*find_generic_event(event.generic));
  if ((exact && plain && !same.encodings.empty()) || !any_available()) {
    same.name = name;
    same.unit_mask = unit_mask_number(spec.unit_mask).value_or(0);
    return same;
  }
  auto own = plain && is_hybrid() ? from_sysfs(name) : std::nullopt;
  if (!own) own = native(name, spec.unit_mask, /*must_fit=*/!plain);
  if (own && !own->encodings.empty()) {
    own->minimum_count = same.minimum_count;
    return *own;
  }
  if (same.encodings.empty() && !event.second_choice.empty()) {
    same = generic(*find_generic_event(event.second_choice));
  }
  same.stands_in = !same.encodings.empty();
  if (!same.stands_in) same.name = name;
  return same;
}

std::optional<Counter> Counters::find(const EventSpec& spec) {
  const std::string& name = spec.words.front();
  if (const LegacyEvent* event = find_legacy_event(name)) return legacy(*event, spec);
  const GenericEvent* event = find_generic_event(name);
  auto counter = event != nullptr ? generic(*event) : from_terms(name);
  if (!counter) counter = raw(name);
  if (counter) {
    refuse_any_mask(spec);
    return counter;
  }
  // libpfm4 has better descriptions, but knows of one type of core only.
  if (is_hybrid() && spec.unit_mask.empty()) counter = from_sysfs(name);
  if (!counter) counter = native(name, spec.unit_mask, /*must_fit=*/true);
  if (counter) return counter;
  // Intel's manuals and perf write EVENT.MASK.
  if (const std::size_t dot = name.find('.'); dot != std::string::npos && spec.unit_mask.empty()) {
    return native(name.substr(0, dot), name.substr(dot + 1), /*must_fit=*/true);
  }
  counter = from_sysfs(name);
  if (counter) refuse_any_mask(spec);
  return counter;
}

int Counters::raise_precision(std::vector<Encoding>& encodings, int most) const {
  if (most == 0) return 0;
  // Other drivers, such as Arm's, accept any precision and ignore it.
  if (const Family cpu = family(); cpu != Family::kIntel && cpu != Family::kAmd) return 0;
  for (int level = most; level > 0; --level) {
    const auto accepted = [&](Encoding encoding) {
      if (encoding.awaits_cpus()) return true;
      encoding.attr.precise_ip = level;
      perf_event_attr trial = trial_of(encoding.attr);
      // AMD's precise sampling cannot leave a mode out.
      trial.exclude_kernel = trial.exclude_hv = encoding.attr.exclude_kernel;
      const int refusal = machine_.refusal_of(trial);
      if (!is_denial(refusal)) return refusal == 0;
      return machine_.refusal_of(trial_of(encoding.attr)) == 0;
    };
    if (std::all_of(encodings.begin(), encodings.end(), accepted)) {
      for (Encoding& encoding : encodings) encoding.attr.precise_ip = level;
      return level;
    }
  }
  return 0;
}

bool Counters::any_available() { return !generic(*find_generic_event("cycles")).encodings.empty(); }

std::string Counters::obstacle() {
  if (any_available()) return "this CPU has no counter for it";
  if (last_refusal_ == EOPNOTSUPP && sampling_) {
    return "this machine's hardware counters cannot interrupt, so only ocount can use them";
  }
  if (last_refusal_ == EBUSY) return "another program holds the hardware counters";
  if (cpu_info("flags").value_or("").find(" hypervisor") != std::string::npos) {
    return "this virtual machine has no hardware counters";
  }
  return "the kernel offers no hardware counters on this machine";
}

std::vector<std::string> Counters::known_names() {
  std::vector<std::string> names;
  for (const GenericEvent& event : generic_events()) names.push_back(event.name);
  for (const LegacyEvent& event : legacy_events()) names.emplace_back(event.name);
  for (const ModelEvent& event : pfm().events()) names.push_back(event.name);
  for (const Pmu& pmu : pmus_) {
    for (const std::string& event : pmu.event_names()) {
      names.push_back(pmu.is_core ? event : fmt::format("{}/{}/", pmu.name, event));
    }
  }
  return names;
}

}  // namespace oprof
