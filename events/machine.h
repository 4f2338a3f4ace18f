#pragma once

#include <linux/perf_event.h>

#include <functional>
#include <string>

namespace oprof {

// What resolving needs to know of a machine. The default is this one; tests describe others.
struct Machine {
  std::string pmu_directory = "/sys/bus/event_source/devices";
  // A libpfm4 model such as "skl", in place of the CPU at hand.
  std::string cpu_type;
  // The errno of opening `attr` for the caller, or 0. Empty to ask the kernel.
  std::function<int(const perf_event_attr& attr)> try_open;
  double cpu_mhz = 0;  // 0 to ask the kernel.
};

}  // namespace oprof
