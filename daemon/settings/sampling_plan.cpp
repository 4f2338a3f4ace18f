#include "daemon/settings/sampling_plan.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/settings/values.h"
#include "events/cpus.h"
#include "events/open.h"
#include "events/spec.h"
#include "libop/base/console.h"
#include "libop/base/error.h"
#include "libop/base/files.h"

namespace oprof {
namespace {

void check_vmlinux(const std::string& path) {
  const std::string fix =
      "name the uncompressed kernel, such as /usr/lib/debug/boot/vmlinux-$(uname -r), or use "
      "--no-vmlinux: kernel names then come from /proc/kallsyms";
  const UniqueFd file = open_regular_file(path);
  if (!file) {
    const int errnum = errno;
    throw os_error("cannot read the vmlinux file " + path, errnum, fix);
  }
  std::string magic(SELFMAG, '\0');
  if (::read(file.get(), magic.data(), SELFMAG) != SELFMAG || magic != ELFMAG) {
    throw Error("the vmlinux file " + path + " is not an ELF file; is it a compressed vmlinuz?",
                fix);
  }
}

}  // namespace

SamplingPlan plan_sampling(Settings settings) {
  if (!settings.vmlinux.empty()) check_vmlinux(settings.vmlinux);
  Resolution resolution =
      resolve_events(settings.events, {.strict = settings.strict_events,
                                       .default_rate_hz = settings.default_rate_hz,
                                       .stacks = settings.stack_depth() > 0});
  if (!settings.events.empty()) settings.events = resolution.asked;
  std::vector<std::string> images = settings.image_filter;
  for (std::string& image : images) {
    image = image_pattern(image);  // A person may have written it into daemonrc.
    if (is_glob(image) || path_exists(image)) continue;
    resolution.warnings.push_back("the image filter names " + image + ", which does not exist");
  }
  TraceSettings trace = settings.trace;
  if (trace) trace.stack_depth = settings.callgraph.value_or(kDeepestStack);
  return {.settings = settings,
          .sampling = {.events = std::move(resolution.events),
                       .stack_depth = settings.stack_depth(),
                       .image_filter = std::move(images),
                       .sample_idle = settings.idle,
                       .command_lines = settings.command_lines,
                       .vmlinux = settings.vmlinux,
                       .ring_budget = settings.ring_budget,
                       .max_overhead = settings.max_overhead,
                       .keep_limit = settings.retention().max_size / 2,
                       .separation = settings.separation,
                       .trace = trace},
          .notes = std::move(resolution.notes),
          .warnings = std::move(resolution.warnings)};
}

void print_remarks(const SamplingPlan& plan) {
  for (const std::string& line : plan.notes) note(line);
  for (const std::string& line : plan.warnings) warn(line);
}

void check_may_profile_system() {
  if (may_profile_system()) return;
  try_events_system_wide(plan_sampling({.events = {"TIMER"}}));
}

void try_events_system_wide(const SamplingPlan& plan) {
  const std::vector<int> cpus = online_cpus();
  for (const ResolvedEvent& event : plan.sampling.events) {
    for (const Encoding& encoding : event.encodings) {
      const auto cpu =
          std::find_if(cpus.begin(), cpus.end(), [&](int n) { return encoding.applies_to(n); });
      if (cpu == cpus.end()) continue;
      perf_event_attr attr = encoding.attr;
      attr.disabled = 1;
      open_event(event.as_typed(), attr, {.cpu = *cpu});
    }
  }
}

}  // namespace oprof
