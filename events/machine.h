#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "libop/base/time.h"

namespace oprof {

// What resolving needs to know of a machine. The default is this one; tests describe others.
struct Machine {
  std::string pmu_directory = "/sys/bus/event_source/devices";
  // A libpfm4 model such as "skl", in place of the CPU at hand.
  std::string cpu_type;
  // The errno of opening `attr` for the caller on that CPU (-1 for any), or 0. Empty to ask the
  // kernel.
  std::function<int(const perf_event_attr& attr, int cpu)> try_open;
  double cpu_mhz = 0;  // 0 to ask the kernel.
  // Without high-resolution timers a period of under two ticks silently misses samples.
  Nanoseconds shortest_timer_period = 2 * timer_resolution();

  // A machine with every counter of that CPU, by OProfile's name for it or libpfm4's.
  // "timer" has none. Throws Error if the name is unknown.
  static Machine of_type(const std::string& name);

  [[nodiscard]] int refusal_of(const perf_event_attr& attr, int cpu = -1) const;
  [[nodiscard]] std::optional<double> speed_mhz() const;
};

// The number that is the whole of a file in /proc or /sys.
std::optional<std::int64_t> read_kernel_number(const std::string& path);

// The value of a field of /proc/cpuinfo, for the first CPU.
std::optional<std::string> cpu_info(const std::string& field);

}  // namespace oprof
