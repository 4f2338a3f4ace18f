#include "tests/support/skip.h"

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "libop/base/text.h"
#include "tests/support/catch.h"
#include "tests/support/paths.h"
#include "tests/support/shell.h"

namespace oprof::test {

namespace {

bool skipped = false;

bool is_skip_allowed(const std::string& reason) {
  const char* list = std::getenv("OPROF_ALLOWED_SKIPS");
  if (list == nullptr) return true;
  const std::string text = read_file(list);
  return std::ranges::count(split(text, '\n'), reason) > 0;
}

}  // namespace

void report_skipped(const std::string& reason) {
  INFO("skipped because " << reason << ", which $OPROF_ALLOWED_SKIPS must list");
  REQUIRE(is_skip_allowed(reason));
  fmt::print("SKIPPED: {}\n", reason);
  skipped = true;
}

bool has_skipped() { return skipped; }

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

bool is_sanitized() { return !std::string_view(OPROF_SANITIZE).empty(); }

}  // namespace oprof::test
