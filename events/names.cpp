#include "events/names.h"

#include <fmt/format.h>
#include <linux/perf_event.h>

#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::uint64_t kCgroupSwitches = 11;  // Linux 5.13; older headers lack the name.

void add_software_events(std::vector<GenericEvent>& events) {
  const auto add = [&](const char* name, const char* description, std::uint64_t config,
                       std::string_view alias = {}) {
    const EventKind kind =
        config <= PERF_COUNT_SW_TASK_CLOCK ? EventKind::kTimer : EventKind::kSoftware;
    events.push_back({name, description, kind, PERF_TYPE_SOFTWARE, config, alias});
  };
  add("TIMER", "CPU time in nanoseconds, by timer interrupt", PERF_COUNT_SW_CPU_CLOCK, "cpu-clock");
  add("task-clock", "CPU time in nanoseconds, by each task's own clock", PERF_COUNT_SW_TASK_CLOCK);
  add("page-faults", "Page faults", PERF_COUNT_SW_PAGE_FAULTS, "faults");
  add("minor-faults", "Page faults served from memory", PERF_COUNT_SW_PAGE_FAULTS_MIN);
  add("major-faults", "Page faults that waited for I/O", PERF_COUNT_SW_PAGE_FAULTS_MAJ);
  add("context-switches", "Times a task left the CPU", PERF_COUNT_SW_CONTEXT_SWITCHES, "cs");
  add("cpu-migrations", "Times a task moved to another CPU", PERF_COUNT_SW_CPU_MIGRATIONS,
      "migrations");
  add("cgroup-switches", "Switches to a task of another cgroup", kCgroupSwitches);
  add("alignment-faults", "Unaligned accesses that the kernel fixed up",
      PERF_COUNT_SW_ALIGNMENT_FAULTS);
  add("emulation-faults", "Instructions that the kernel emulated", PERF_COUNT_SW_EMULATION_FAULTS);
}

void add_hardware_events(std::vector<GenericEvent>& events) {
  const auto add = [&](const char* name, const char* description, std::uint64_t config,
                       std::string_view alias = {}) {
    events.push_back({name, description, EventKind::kHardware, PERF_TYPE_HARDWARE, config, alias});
  };
  add("cycles", "Clock cycles when not halted", PERF_COUNT_HW_CPU_CYCLES, "cpu-cycles");
  add("instructions", "Instructions completed", PERF_COUNT_HW_INSTRUCTIONS);
  add("cache-references", "Cache look-ups, usually at the last level",
      PERF_COUNT_HW_CACHE_REFERENCES);
  add("cache-misses", "Cache misses, usually at the last level", PERF_COUNT_HW_CACHE_MISSES);
  add("branches", "Branches completed", PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branch-instructions");
  add("branch-misses", "Branches predicted wrongly", PERF_COUNT_HW_BRANCH_MISSES);
  add("bus-cycles", "Bus clock cycles when not halted", PERF_COUNT_HW_BUS_CYCLES);
  add("ref-cycles", "Cycles of a fixed-rate clock when not halted", PERF_COUNT_HW_REF_CPU_CYCLES);
  add("stalled-cycles-frontend", "Cycles spent waiting for instructions",
      PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "idle-cycles-frontend");
  add("stalled-cycles-backend", "Cycles spent waiting for data or execution units",
      PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "idle-cycles-backend");
}

void add_cache_events(std::vector<GenericEvent>& events) {
  struct Words {
    const char* name;
    const char* text;
  };
  // Both in the order of the kernel's numbers.
  const Words caches[] = {
      {"L1-dcache", "the level 1 data cache"}, {"L1-icache", "the level 1 instruction cache"},
      {"LLC", "the last-level cache"},         {"dTLB", "the data TLB"},
      {"iTLB", "the instruction TLB"},         {"branch", "the branch predictor"},
      {"node", "the local NUMA node"}};
  const Words operations[] = {{"load", "loads"}, {"store", "stores"}, {"prefetch", "prefetches"}};
  for (std::uint64_t cache = 0; cache < std::size(caches); ++cache) {
    for (std::uint64_t operation = 0; operation < std::size(operations); ++operation) {
      const auto [name, text] = caches[cache];
      const auto [one, many] = operations[operation];
      const std::uint64_t config = cache | operation << 8;
      events.push_back({fmt::format("{}-{}", name, many),
                        fmt::format("Look-ups in {}, for {}", text, many), EventKind::kHardware,
                        PERF_TYPE_HW_CACHE, config});
      events.push_back({fmt::format("{}-{}-misses", name, one),
                        fmt::format("Misses in {}, for {}", text, many), EventKind::kHardware,
                        PERF_TYPE_HW_CACHE, config | PERF_COUNT_HW_CACHE_RESULT_MISS << 16});
    }
  }
}

std::vector<GenericEvent> make_generic_events() {
  std::vector<GenericEvent> events;
  add_hardware_events(events);
  add_cache_events(events);
  add_software_events(events);
  events.push_back({"OFF_CPU", "Time blocked, or waiting for a CPU", EventKind::kOffCpu});
  events.push_back({"SYSCALL_TIME", "Time in system calls", EventKind::kSyscallTime});
  events.push_back({"LOCK_WAIT", "Time waiting for contended kernel locks", EventKind::kLockWait});
  events.push_back({"IRQ_TIME", "Time in interrupts and softirqs", EventKind::kIrqTime});
  events.push_back({"IO_TIME", "Time in calls on files, pipes and sockets", EventKind::kIoTime});
  events.push_back({"IO_READ", "Bytes read from files, pipes and sockets", EventKind::kIoRead});
  events.push_back(
      {"IO_WRITTEN", "Bytes written to files, pipes and sockets", EventKind::kIoWritten});
  return events;
}

}  // namespace

bool GenericEvent::counts_cycles() const {
  return kind == EventKind::kHardware && type == PERF_TYPE_HARDWARE &&
         (config == PERF_COUNT_HW_CPU_CYCLES || config == PERF_COUNT_HW_REF_CPU_CYCLES ||
          config == PERF_COUNT_HW_BUS_CYCLES);
}

bool GenericEvent::only_in_kernel() const {
  return kind == EventKind::kSoftware &&
         (config == PERF_COUNT_SW_CONTEXT_SWITCHES || config == PERF_COUNT_SW_CPU_MIGRATIONS ||
          config == kCgroupSwitches);
}

std::uint64_t GenericEvent::minimum_count() const {
  if (kind == EventKind::kTimer) return 10'000;  // The kernel's timer goes no faster.
  // Below this, returning from one interrupt is enough to cause the next.
  return counts_cycles() || name == "instructions" ? 500 : 1;
}

const std::vector<GenericEvent>& generic_events() {
  static const std::vector<GenericEvent> events = make_generic_events();
  return events;
}

const std::vector<LegacyEvent>& legacy_events() {
  using enum Likeness;
  static const ArmEvent l2_misses{"l2d_cache_refill", "Misses in the level 2 cache"};
  static const ArmEvent l2_references{"l2d_cache", "Look-ups in the level 2 cache"};
  static const ArmEvent l3_misses{"l3d_cache_refill", "Misses in the level 3 cache"};
  static const std::vector<ArmEvent> outer_misses = {
      {"ll_cache_miss", "Misses in the last-level cache"},
      {"ll_cache_miss_rd", "Misses in the last-level cache, for reads"},
      l3_misses,
      l2_misses};
  static const std::vector<ArmEvent> outer_references = {
      {"ll_cache", "Look-ups in the last-level cache"},
      {"ll_cache_rd", "Look-ups in the last-level cache, for reads"},
      {"l3d_cache", "Look-ups in the level 3 cache"},
      l2_references};
  // On a Cortex-A57 and others, the generic event leaves out writes.
  static const ArmEvent l1_misses{"l1d_cache_refill", "Misses in the level 1 data cache"};
  static const std::vector<LegacyEvent> events = {
      {"CPU_CLK_UNHALTED", "cycles"},
      {"CPU_CYCLES", "cycles"},
      {"GLOBAL_POWER_EVENTS", "cycles", kSame, 1},
      {"PM_RUN_CYC", "cycles"},
      {"UNHALTED_REFERENCE_CYCLES", "bus-cycles", kSameOnIntel, 1, "ref-cycles"},
      {"RTC_INTERRUPTS", "TIMER"},
      {"INST_RETIRED", "instructions", kSame, 1},
      {"INST_RETIRED_ANY_P", "instructions"},
      {"INSTR_RETIRED", "instructions", kSame, 1},
      {"RETIRED_INSTRUCTIONS", "instructions"},
      {"RETIRED_INSNS", "instructions"},
      {"BR_INST_RETIRED", "branches"},
      {"RETIRED_BRANCH_INSTRUCTIONS", "branches"},
      {"BR_MISS_PRED_RETIRED", "branch-misses"},
      {"MISPRED_BRANCH_RETIRED", "branch-misses", kSame, 1},
      {"RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS", "branch-misses"},
      {"BR_MIS_PRED", "branch-misses"},
      {"LLC_MISSES", "cache-misses", kSameOnIntel, 0x41, {}, outer_misses},
      {"LLC_REFS", "cache-references", kSameOnIntel, 0x4f, {}, outer_references},
      {"L2_CACHE_MISS", "cache-misses", kNear, 0, {}, {l2_misses}},
      {"L2_LINES_IN", "cache-misses", kNear, 0, {}, {l2_misses}},
      {"L3_CACHE_MISSES", "cache-misses", kNear, 0, {}, {l3_misses, l2_misses}},
      {"L2_RQSTS", "cache-references", kNear, 0, {}, {l2_references}},
      {"BSQ_CACHE_REFERENCE", "cache-references", kNear, 0, {}, outer_references},
      {"DATA_CACHE_ACCESSES", "L1-dcache-loads", kNear},
      {"DATA_MEM_REFS", "L1-dcache-loads", kNear},
      {"DATA_CACHE_MISSES", "L1-dcache-load-misses"},
      {"DCU_LINES_IN", "L1-dcache-load-misses"},
      {"L1D_CACHE_REFILL", "L1-dcache-load-misses", kSame, 0, {}, {l1_misses}},
      {"INSTRUCTION_CACHE_MISSES", "L1-icache-load-misses"},
      {"INSTRUCTION_CACHE_FETCHES", "L1-icache-loads"},
      {"L1_DTLB_MISS_AND_L2_DTLB_HIT", "dTLB-load-misses", kNear},
      {"L1_DTLB_AND_L2_DTLB_MISS", "dTLB-load-misses"},
      {"L1_AND_L2_DTLB_MISSES", "dTLB-load-misses"},
      {"DTLB_MISSES", "dTLB-load-misses"},
      {"L1_ITLB_MISS_AND_L2_ITLB_MISS", "iTLB-load-misses"},
      {"ITLB_MISS", "iTLB-load-misses"},
      {"MEMORY_REQUESTS", "cache-misses", kNear, 0, {}, outer_misses},
      {"RESOURCE_STALLS", "stalled-cycles-backend", kNear},
      {"DISPATCH_STALLS", "stalled-cycles-backend", kNear},
  };
  return events;
}

const GenericEvent* find_generic_event(std::string_view name) {
  if (name.empty()) return nullptr;
  for (const GenericEvent& event : generic_events()) {
    if (equals_ignoring_case(name, event.name) || equals_ignoring_case(name, event.alias)) {
      return &event;
    }
  }
  return nullptr;
}

const LegacyEvent* find_legacy_event(std::string_view name) {
  for (const LegacyEvent& event : legacy_events()) {
    if (equals_ignoring_case(name, event.name)) return &event;
  }
  return nullptr;
}

std::string_view cycles_event_name() {
#if defined(__x86_64__) || defined(__i386__)
  return "CPU_CLK_UNHALTED";
#else
  return "CPU_CYCLES";
#endif
}

}  // namespace oprof
