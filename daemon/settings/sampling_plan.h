// From settings to what the collector is told to do on this machine.
#pragma once

#include <string>
#include <vector>

#include "daemon/settings/sampling_settings.h"
#include "daemon/settings/settings.h"

namespace oprof {

struct SamplingPlan {
  Settings settings;  // As given, but with all of each event's fields.
  SamplingSettings sampling;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

// Throws Error for an event that this machine lacks, or a vmlinux that is none.
SamplingPlan plan_sampling(Settings settings);
void print_remarks(const SamplingPlan& plan);

// These throw the kernel's refusal to sample every CPU, with its remedy, and start nothing.
void check_may_profile_system();
void try_events_system_wide(const SamplingPlan& plan);

}  // namespace oprof
