#include "tests/support/skip.h"

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "tests/support/paths.h"
#include "tests/support/shell.h"

namespace oprof::test {

void report_skipped(const std::string& reason) { fmt::print("SKIPPED: {}\n", reason); }

bool kernel_is_at_least(int major, int minor) {
  utsname system{};
  ::uname(&system);
  std::pair running(0, 0);
  std::sscanf(system.release, "%d.%d", &running.first, &running.second);
  return running >= std::pair(major, minor);
}

bool can_profile_system() {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  const UniqueFd event(static_cast<int>(::syscall(SYS_perf_event_open, &attributes, -1, 0, -1, 0)));
  return event && ::geteuid() == 0;
}

bool nobody_can_profile() {
  return can_profile_system() && std::stoi(read_file("/proc/sys/kernel/perf_event_paranoid")) < 3 &&
         run(as_nobody("test -x " + quote(build_path("bin")))).status == 0;
}

}  // namespace oprof::test
