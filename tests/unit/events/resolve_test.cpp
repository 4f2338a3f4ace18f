#include "events/resolve.h"

#include <dlfcn.h>

#include <cerrno>

#include "events/listing.h"
#include "events/names.h"
#include "events/open.h"
#include "libop/base/error.h"
#include "tests/support/catch.h"
#include "tests/support/skip.h"
#include "tests/support/temp_dir.h"

namespace oprof::test {
namespace {

using Catch::Contains;

#if defined(__x86_64__)
constexpr bool kKnowsX86Models = true;
#else
constexpr bool kKnowsX86Models = false;
#endif
// Newer versions of libpfm4 encode nothing without /sys.
#define NEEDS_X86_MODELS() \
  NEEDS_SYSFS();           \
  SKIP_UNLESS(kKnowsX86Models, "libpfm4 has x86's tables only on x86")

Machine without_counters() {
  Machine machine = Machine::of_type("timer");
  machine.cpu_mhz = 2000;
  return machine;
}

ResolvedEvent resolve_one(const std::string& spec, const Machine& machine,
                          const ResolveOptions& options = {}) {
  return resolve_events({spec}, options, machine).events.at(0);
}

// Two types of core, with a model that libpfm4 does not know.
class HybridMachine {
 public:
  HybridMachine() {
    add_core("cpu_core", "4", "0-3");
    add_core("cpu_atom", "10", "4-7");
    sysfs_.write("cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n");
    sysfs_.write("cpu_atom/events/mem-loads", "event=0xd0,umask=0x5,ldlat=3\n");
    sysfs_.write("cpu_core/events/slots", "event=0x00,umask=0x4\n");
    sysfs_.write("power/type", "30\n");
    sysfs_.write("power/cpumask", "0\n");
    sysfs_.write("power/format/event", "config:0-7\n");
    sysfs_.write("power/events/energy-pkg", "event=0x02\n");
    sysfs_.write("power/events/energy-pkg.unit", "Joules\n");
  }

  Machine machine{.cpu_type = "unheard-of",
                  .try_open = [](const perf_event_attr&, int) { return 0; }};

  void set_cpus(const std::string& core, const std::string& cpus) {
    sysfs_.write(core + "/cpus", cpus + "\n");
  }

 private:
  void add_core(const std::string& name, const std::string& type, const std::string& cpus) {
    machine.pmu_directory = sysfs_.path();
    sysfs_.write(name + "/type", type + "\n");
    set_cpus(name, cpus);
    sysfs_.write(name + "/format/event", "config:0-7,32-35\n");
    sysfs_.write(name + "/format/umask", "config:8-15\n");
    sysfs_.write(name + "/format/edge", "config:18\n");
    sysfs_.write(name + "/format/ldlat", "config1:0-15\n");
  }

  TempDir sysfs_;
};

TEST_CASE("a timer is asked for no more than a kernel without high-resolution timers can give") {
  Machine machine = without_counters();
  machine.shortest_timer_period = 8 * kMillisecond;
  CHECK(resolve_one("TIMER", machine).event.frequency_hz == 125);
  CHECK(resolve_one("TIMER:99Hz", machine).event.frequency_hz == 99);
  CHECK(resolve_one("TIMER:1000000", machine).event.count == 8'000'000);
  CHECK(resolve_one("CPU_CLK_UNHALTED:100000", machine).event.count == 8'000'000);
  CHECK(resolve_one("page-faults:997Hz", machine).event.frequency_hz == 997);
  CHECK_THAT(resolve_events({"TIMER"}, {}, machine).warnings.at(0), Contains("high-resolution"));
}

TEST_CASE("events are encoded as each CPU's manual gives them") {
  NEEDS_X86_MODELS();
  const auto [cpu, spec, config] = GENERATE(table<const char*, const char*, std::uint64_t>({
      {"i386/core_2", "L2_LINES_IN:500", 0x7024},
      {"i386/haswell", "l1d:9000:replacement", 0x0151},
      {"i386/skylake", "L2_RQSTS:9000:0x3f", 0x3f24},
      {"skl", "mem_load_retired.l3_miss", 0x20d1},
      {"skl", "MEM_LOAD_RETIRED:L1_MISS:9000", 0x08d1},
      {"skl", "UOPS_ISSUED:9000:stall_cycles", 0x0180010e},
      {"skl", "BR_INST_RETIRED:9000:near_call", 0x02c4},
      {"icx", "CYCLE_ACTIVITY:9000:stalls_total", 0x040004a3},
      {"spr", "LONGEST_LAT_CACHE:9000:0x41", 0x412e},
      {"x86-64/family10", "L2_CACHE_MISS:500:0x03", 0x037e},
      {"x86-64/family10", "MEMORY_REQUESTS:500:0x83", 0x8365},
      {"amd64_fam17h_zen2", "RETIRED_UOPS:9000", 0xc1},
      {"amd64_fam19h_zen3", "RETIRED_NEAR_RETURNS:9000", 0xc8},
      {"amd64_fam19h_zen4", "RETIRED_FUSED_INSTRUCTIONS:9000", 0x1000000d0},
      {"skl", "r1c2:9000", 0x01c2},
  }));
  CAPTURE(cpu, spec);
  const Machine machine = Machine::of_type(cpu);
  const Resolution resolution = resolve_events({spec}, {}, machine);
  const perf_event_attr& attr = resolution.events.at(0).encodings.at(0).attr;
  CHECK(attr.type == PERF_TYPE_RAW);
  CHECK((attr.config & ~0x530000ULL) == config);  // Less the mode and enable bits: the kernel's.
  CHECK(resolution.notes.empty());
  CHECK(resolve_events(resolution.asked, {}, machine).events[0].event ==
        resolution.events[0].event);
}

TEST_CASE("every name of OProfile's resolves on every CPU") {
  NEEDS_X86_MODELS();
  const Machine machine = Machine::of_type(GENERATE("core", "spr", "amd64_fam19h_zen4"));
  for (const LegacyEvent& legacy : legacy_events()) {
    const std::string name(legacy.name);
    CAPTURE(machine.cpu_type, name);
    const Resolution resolution = resolve_events({name + ":10000:0:0:1"}, {}, machine);
    const ResolvedEvent& resolved = resolution.events.at(0);
    CHECK(resolved.encodings.at(0).attr.exclude_kernel + 0 == 1);
    CHECK(resolution.warnings.empty());
    // It keeps its name if that is what runs, and says so if a neighbour does.
    if (legacy.generic != "TIMER") CHECK(resolution.notes.empty() == (resolved.event.name == name));
  }
}

TEST_CASE("a near neighbour is labelled as what it is") {
  NEEDS_X86_MODELS();
  const Resolution resolution = resolve_events({"l2_cache_miss:500"}, {}, Machine::of_type("skl"));
  CHECK(resolution.events.at(0).event.name == "cache-misses");
  CHECK(resolution.events[0].event.requested == "L2_CACHE_MISS:500:0:1:1");
  CHECK(resolution.events[0].encodings.at(0).attr.config == PERF_COUNT_HW_CACHE_MISSES);
  CHECK_THAT(resolution.notes.at(0), Contains("near neighbour cache-misses"));
}

TEST_CASE("a unit mask that the event lacks is refused") {
  NEEDS_X86_MODELS();
  const Machine skylake = Machine::of_type("skl");
  CHECK_THROWS_WITH(resolve_one("L1D:9000:64", skylake),
                    "Invalid unit mask 64 for event L1D (in L1D:9000:64)");
  CHECK_THROWS_WITH(resolve_one("INST_RETIRED:9000:nope", skylake), Contains("Invalid unit mask"));
  CHECK_THROWS_WITH(resolve_one("cycles:9000:1", skylake), Contains("Invalid unit mask"));
  CHECK_THROWS_WITH(resolve_one("MEM_LOAD_RETIRED:9000", skylake), Contains("needs a unit mask"));
}

TEST_CASE("sampling is precise where that is offered, and with stacks only on request") {
  NEEDS_X86_MODELS();
  Machine machine = Machine::of_type("skl");
  const auto precision = [&](const std::string& spec, bool stacks) {
    return resolve_one(spec, machine, {.stacks = stacks}).encodings.at(0).attr.precise_ip + 0;
  };
  CHECK(precision("MEM_LOAD_RETIRED:100:l3_miss", false) == 2);
  CHECK(precision("MEM_LOAD_RETIRED:100:l3_miss", true) == 0);
  CHECK(precision("L2_RQSTS:100:miss", false) == 0);
  CHECK(precision("MEM_TRANS_RETIRED:100:load_latency", true) == 2);
  CHECK(precision("cycles:P", true) == 3);
  machine.try_open = [](const perf_event_attr& attr, int) {
    return attr.precise_ip > 1 ? EINVAL : 0;
  };
  CHECK(precision("cycles:ppp", true) == 1);
  CHECK_THAT(resolve_events({"cycles:ppp"}, {}, machine).warnings.at(0), Contains("precision 1"));
}

TEST_CASE_METHOD(HybridMachine, "a hybrid CPU counts generic events on both types of core") {
  const ResolvedEvent event = resolve_one("INST_RETIRED:100000", machine);
  CHECK(event.encoding_for(3)->attr.config == 0x400000001);
  CHECK(event.encoding_for(4)->attr.config == 0xa00000001);
  CHECK(resolve_one("r3c", machine).encoding_for(7)->attr.type == 10);

  // As on Arm before Linux 6.6, where the little cores also lack one event.
  machine.try_open = [](const perf_event_attr& attr, int cpu) {
    const bool lacking = cpu >= 4 && attr.config == PERF_COUNT_HW_BUS_CYCLES;
    return attr.config >> 32 != 0 || lacking ? ENOENT : 0;
  };
  const ResolvedEvent on_old_kernel = resolve_one("instructions", machine);
  REQUIRE(on_old_kernel.encodings.size() == 2);
  CHECK(on_old_kernel.encoding_for(7)->needs_cpu);
  CHECK_FALSE(on_old_kernel.partial);
  CHECK(resolve_one("bus-cycles", machine).partial);
  CHECK(resolve_one("bus-cycles", machine).encoding_for(7) == nullptr);
}

TEST_CASE_METHOD(HybridMachine, "a CPU that comes online later gets its own type's encoding") {
  set_cpus("cpu_core", "0-1");
  set_cpus("cpu_atom", GENERATE("4", ""));
  const ResolvedEvent cycles = resolve_one("cycles", machine);
  const ResolvedEvent slots = resolve_one("slots", machine);
  CHECK(cycles.encoding_for(2) == nullptr);
  CHECK_FALSE(cycles.partial);
  set_cpus("cpu_core", "0-3");
  set_cpus("cpu_atom", "4-7");
  CHECK(cycles.encoding_for(2)->attr.config == 0x400000000);
  CHECK(cycles.encoding_for(6)->attr.config == 0xa00000000);
  CHECK(slots.encoding_for(2) != nullptr);
  CHECK(slots.encoding_for(6) == nullptr);
}

TEST_CASE_METHOD(HybridMachine, "an event that only PEBS counts is always precise") {
  const std::string spec =
      GENERATE("mem-loads", "cpu_core/mem-loads,ldlat=30/", "cpu_core/config=0x1cd/");
  CHECK(resolve_one(spec, machine, {.stacks = true}).encodings.at(0).attr.precise_ip + 0 == 2);
  const perf_event_attr counted =
      resolve_one(spec, machine, {.counting = true}).encodings.at(0).attr;
  CHECK(counted.precise_ip + 0 == 1);
  CHECK(counted.sample_period > 0);
  CHECK(resolve_one("slots", machine).encodings.at(0).attr.precise_ip + 0 == 0);

  machine.try_open = [](const perf_event_attr& attr, int) {
    return attr.precise_ip ? EOPNOTSUPP : 0;
  };
  CHECK_THROWS_WITH(resolve_one(spec, machine, {.strict = true}), Contains("Cannot sample"));
}

TEST_CASE("LLC_MISSES is the generic event only where that counts the last level") {
  struct Core {
    const char* pmu;
    const char* event;
    const char* code;
    const char* runs;
    const char* level;
  };
  const Core core =
      GENERATE(Core{"cpu", "cache-misses", "0x412e", "LLC_MISSES", "last-level"},
               Core{"cpu", "cache-misses", "0x0964", "cache-misses", "level 2"},
               Core{"armv8_pmuv3_0", "ll_cache_miss_rd", "0x37", "ll_cache_miss_rd", "last-level"},
               Core{"armv8_cortex_a53", "l2d_cache_refill", "0x17", "l2d_cache_refill", "level 2"},
               Core{"armv8_pmuv3", "l1d_cache_refill", "0x03", "cache-misses", "level 1"});
  CAPTURE(core.pmu, core.code);
  const TempDir sysfs;
  const std::string pmu = core.pmu;
  sysfs.write(pmu + "/type", "8\n");
  if (pmu != "cpu") sysfs.write(pmu + "/cpus", "0-3\n");
  sysfs.write(pmu + "/format/event", "config:0-15\n");
  sysfs.write(pmu + "/events/" + core.event, std::string("event=") + core.code);
  const Machine machine{.pmu_directory = sysfs.path(),
                        .cpu_type = "unheard-of",
                        .try_open = [](const perf_event_attr&, int) { return 0; }};
  const Resolution resolution = resolve_events({"LLC_MISSES:500:0x41"}, {}, machine);
  const Event& event = resolution.events.at(0).event;
  CHECK(event.name == core.runs);
  CHECK_THAT(event.description, Contains(core.level));
  CHECK(resolution.notes.empty() == (event.name == "LLC_MISSES"));
}

TEST_CASE_METHOD(HybridMachine, "a CPU that libpfm4 does not know has its sysfs events") {
  const ResolvedEvent loads = resolve_one("MEM-LOADS:1000", machine);
  CHECK(loads.encoding_for(0)->attr.type == 4);
  CHECK(loads.encoding_for(0)->attr.config == 0x1cd);
  CHECK(loads.encoding_for(5)->attr.config == 0x5d0);
  CHECK(loads.encoding_for(5)->attr.config1 == 3);

  const Resolution slots = resolve_events({"slots"}, {}, machine);
  CHECK(slots.events.at(0).encoding_for(5) == nullptr);
  CHECK_THAT(slots.notes.at(0), Contains("only on CPUs 0-3"));
  CHECK_THAT(list_events(machine), Contains("\nslots: (") && Contains("power/energy-pkg/"));

  const ResolvedEvent terms = resolve_one("cpu_atom/event=0x1d0,umask=2,edge/:500", machine);
  CHECK(terms.encoding_for(4)->attr.config == 0x1000402d0);
  CHECK_THROWS_WITH(resolve_one("cpu_atom/umask=256/", machine), Contains("Invalid value"));
  CHECK_THROWS_WITH(resolve_one("power/energy-pkg/", machine), Contains("not sampled"));
  CHECK(resolve_one("power/energy-pkg/", machine, {.counting = true}).encodings.at(0).cpus ==
        std::vector{0});
}

TEST_CASE("without counters, hardware events become one TIMER") {
  const auto timer = [](const std::string& spec) {
    return resolve_one(spec, without_counters()).spec;
  };
  CHECK(timer("CPU_CLK_UNHALTED:2000000:0:0:1") == "TIMER:1000000:0:0:1");
  CHECK(timer("CPU_CLK_UNHALTED:100000") == "TIMER:200000:0:1:1");
  CHECK(timer("cycles:99Hz") == "TIMER:99Hz:0:1:1");
  CHECK(timer("L2_CACHE_MISS:500:0x0f") == "TIMER:997Hz:0:1:1");

  const Resolution resolution =
      resolve_events({"llc_misses:500", "faults:1", "cycles:1000000"}, {}, without_counters());
  REQUIRE(resolution.events.size() == 2);
  CHECK(resolution.events[0].spec == "TIMER:500000:0:1:1");
  CHECK(resolution.events[0].event.kind == EventKind::kTimer);
  CHECK(resolution.events[0].event.requested == "LLC_MISSES:500:0:1:1,cycles:1000000:0:1:1");
  CHECK(resolution.asked.at(1) == "page-faults:1:0:1:1");
  CHECK_THAT(resolution.warnings.at(0), Contains("LLC_MISSES, cycles") && Contains("counters"));

  CHECK(resolve_events({"cycles", "TIMER:99Hz"}, {}, without_counters()).events.size() == 1);
  CHECK_THROWS_WITH(resolve_one("cycles", without_counters(), {.strict = true}),
                    Contains("Cannot sample cycles"));
  CHECK_FALSE(resolve_one("cycles", without_counters(), {.counting = true}).unsupported.empty());
}

TEST_CASE("the default is cycles or else TIMER, quietly, and neither loads libpfm4") {
  bool loaded = false;
  int refusal = 0;
  const Machine machine{.pmu_directory = {}, .try_open = [&](const perf_event_attr&, int) {
                          loaded |= ::dlopen("libpfm.so.4", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
                          return refusal;
                        }};
  CHECK(resolve_one("default", machine).spec == std::string(cycles_event_name()) + ":997Hz:0:1:1");
  refusal = ENOENT;
  const Resolution resolution =
      resolve_events({}, {.strict = true, .default_rate_hz = 99}, machine);
  CHECK(resolution.events.at(0).spec == "TIMER:99Hz:0:1:1");
  CHECK(resolution.warnings.empty());
  CHECK_FALSE(loaded);
}

TEST_CASE("events without a counter behind them have their own defaults") {
  const Machine machine = without_counters();
  CHECK(resolve_one("timer:0", machine).event.frequency_hz == 997);
  CHECK(resolve_one("cpu-clock:250000", machine).encodings.at(0).attr.sample_period == 250000);
  CHECK(resolve_one("RTC_INTERRUPTS:1024", machine).spec == "TIMER:1024Hz:0:1:1");
  CHECK(resolve_one("off_cpu", machine).event.kind == EventKind::kOffCpu);
  CHECK(resolve_one("LOCK_WAIT", machine).encodings.empty());
  CHECK(resolve_events({"cs:5", "context-switches"}, {}, machine).events.size() == 1);
}

TEST_CASE("an event that cannot work is refused, with the reason") {
  const auto [spec, message] = GENERATE(table<const char*, const char*>({
      {"FOO:500", "Cannot find event FOO"},
      {"TIMER:10", "Count 10 for event TIMER is below the minimum 10000"},
      {"CPU_CLK_UNHALTED:10", "below the minimum"},
      {"TIMER:200000Hz", "above the maximum"},
      {"TIMER:-5", "Invalid count for event TIMER"},
      {"L2_CACHE_MISS:lots", "Invalid count for event L2_CACHE_MISS"},
      {"page-faults:1:40", "Invalid unit mask 40 for event page-faults"},
      {"context-switches:1:0:0:1", "only in kernel mode"},
      {"kprobe:vfs_read", "built without kprobes"},
  }));
  CHECK_THROWS_WITH(resolve_one(spec, without_counters()), Contains(message));
}

TEST_CASE("a failure to open says what to do") {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_BREAKPOINT;
  CHECK_THAT(explain_open_failure({.name = "mem:0x8/8:w"}, attr, {.cpu = 1}, ENOSPC).describe(),
             Contains("debug register") && Contains("watch fewer"));
  CHECK_THAT(explain_open_failure({.name = "TIMER"}, attr, {.cpu = 1}, ENODEV).describe(),
             Contains("offline"));
}

}  // namespace
}  // namespace oprof::test
