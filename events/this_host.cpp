#include "events/this_host.h"

#include <sys/utsname.h>

#include "events/cpus.h"
#include "events/machine.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {

Host this_host() {
  utsname system{};
  uname(&system);
  return {
      .name = system.nodename,
      .architecture = system.machine,
      .kernel_release = system.release,
      .boot_id = std::string(trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or(""))),
      .cpu_model = cpu_info("model name").value_or(system.machine),
      .cpu_mhz = Machine{}.speed_mhz().value_or(0),
      .cpu_count = static_cast<std::uint32_t>(online_cpus().size())};
}

}  // namespace oprof
