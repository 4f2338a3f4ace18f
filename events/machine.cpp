#include "events/machine.h"

#include <fmt/format.h>

#include <cerrno>
#include <string_view>
#include <utility>

#include "events/open.h"
#include "events/pfm.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::pair<std::string_view, std::string_view> kOprofileCpuTypes[] = {
    {"i386/p4", "netburst"},
    {"i386/p4-ht", "netburst"},
    {"i386/core_2", "core"},
    {"i386/atom", "atom"},
    {"i386/arch_perfmon", "ix86arch"},
    {"i386/core_i7", "nhm"},
    {"i386/nehalem", "nhm"},
    {"i386/westmere", "wsm"},
    {"i386/sandybridge", "snb"},
    {"i386/ivybridge", "ivb"},
    {"i386/haswell", "hsw"},
    {"i386/broadwell", "bdw"},
    {"i386/skylake", "skl"},
    {"i386/silvermont", "slm"},
    {"i386/goldmont", "glm"},
    {"i386/knightslanding", "knl"},
    {"x86-64/hammer", "amd64_k8_revg"},
    {"x86-64/family10", "amd64_fam10h_istanbul"},
    {"x86-64/family11h", "amd64_fam11h_turion"},
    {"x86-64/family12h", "amd64_fam12h_llano"},
    {"x86-64/family14h", "amd64_fam14h_bobcat"},
    {"x86-64/family15h", "amd64_fam15h_interlagos"},
    {"x86-64/generic", "amd64_fam17h_zen1"},
    {"arm/armv8-ca53", "arm_ac53"},
    {"arm/armv8-ca57", "arm_ac57"},
    {"arm/armv8-xgene", "arm_xgene"},
    {"arm/armv8-thunderx2", "arm_thunderx2"},
};

std::string pfm_model_for(const std::string& name) {
  std::string model = to_lower(name);
  for (const auto& [theirs, ours] : kOprofileCpuTypes) {
    if (theirs == model) model = ours;
  }
  const std::vector<std::string> models = Pfm({}).all_models();
  for (const std::string& known : models) {
    if (known == model) return model;
  }
  throw Error(fmt::format("cpu_type '{}' is not one that libpfm4 knows on this architecture", name),
              "choose from: timer " + join(models, " "));
}

}  // namespace

Machine Machine::of_type(const std::string& name) {
  const bool has_counters = !equals_ignoring_case(name, "timer");
  return {.pmu_directory = {},
          .cpu_type = has_counters ? pfm_model_for(name) : "",
          .try_open = [has_counters](const perf_event_attr& attr, int) {
            return has_counters || attr.type == PERF_TYPE_SOFTWARE ? 0 : ENOENT;
          }};
}

int Machine::refusal_of(const perf_event_attr& attr, int cpu) const {
  if (try_open) return try_open(attr, cpu);
  perf_event_attr idle = attr;
  idle.disabled = 1;
  return try_open_event(idle, {.pid = 0, .cpu = cpu}) ? 0 : errno;
}

std::optional<double> Machine::speed_mhz() const {
  if (cpu_mhz > 0) return cpu_mhz;
  const auto khz = read_kernel_number("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
  if (khz && *khz > 0) return static_cast<double>(*khz) / 1000;
  const auto mhz = parse_decimal(cpu_info("cpu MHz").value_or(""));
  return mhz && *mhz > 0 ? mhz : std::nullopt;
}

std::optional<std::int64_t> read_kernel_number(const std::string& path) {
  const std::string content = try_read_file(path).value_or("");
  const std::string_view text = trim(content);
  const bool negative = text.starts_with('-');
  const auto magnitude = parse_unsigned(text.substr(negative ? 1 : 0));
  if (!magnitude) return std::nullopt;
  return static_cast<std::int64_t>(*magnitude) * (negative ? -1 : 1);
}

std::optional<std::string> cpu_info(const std::string& field) {
  const std::string text = try_read_file("/proc/cpuinfo").value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos && trim(line.substr(0, colon)) == field) {
      return std::string(trim(line.substr(colon + 1)));
    }
  }
  return std::nullopt;
}

}  // namespace oprof
