#include "daemon/collector/host.h"

#include <sys/utsname.h>

#include <string>
#include <string_view>

#include "events/cpus.h"
#include "events/machine.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

std::string cpu_model() {
  const std::string cpuinfo = try_read_file("/proc/cpuinfo").value_or("");
  for (const std::string_view line : split(cpuinfo, '\n')) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return {};
}

}  // namespace

Host describe_host() {
  utsname system{};
  uname(&system);
  const std::string model = cpu_model();
  return {
      .name = system.nodename,
      .architecture = system.machine,
      .kernel_release = system.release,
      .boot_id = std::string(trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or(""))),
      .cpu_model = model.empty() ? system.machine : model,
      .cpu_mhz = Machine{}.speed_mhz().value_or(0),
      .cpu_count = static_cast<std::uint32_t>(online_cpus().size())};
}

}  // namespace oprof
