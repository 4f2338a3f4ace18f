// The performance monitoring units that the kernel describes in sysfs.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oprof {

struct Pmu {
  std::string name;
  std::string directory;
  std::uint32_t type = 0;
  bool is_core = false;  // It belongs to a CPU, and can interrupt it. The others only count.
  // For one of several types of core, its CPUs; on x86, only those online. For a PMU outside the
  // cores, the CPUs to read it from, or none for all.
  std::vector<int> cpus;

  [[nodiscard]] std::vector<int> cpus_now() const;
  [[nodiscard]] std::vector<std::string> event_names() const;
  // Its own spelling of an event's name.
  [[nodiscard]] std::optional<std::string> find_event(std::string_view event) const;
  [[nodiscard]] std::optional<std::uint64_t> config_of(std::string_view event) const;
  [[nodiscard]] bool lists_event(std::uint64_t config) const;
  // Sets the type and config from a list such as "event=0x3c,umask=1,edge", whose items may also
  // be names of its events. Throws Error.
  void encode(std::string_view terms, perf_event_attr& attr) const;
};

// Sorted by name. Empty if the directory cannot be read.
std::vector<Pmu> read_pmus(const std::string& directory);

}  // namespace oprof
