#include "report/waits/views.h"

#include "report/waits/common.h"
#include "report/waits/idle_cpus.h"

namespace oprof {

Detail detail_for(WaitView view, Nanoseconds length) {
  if (view == WaitView::kProcesses) {
    return with_load({.threads = true, .processes = true, .may_lack_counts = true},
                     load_step(length));
  }
  const bool wall = view == WaitView::kWall;
  return {.stacks = true, .threads = wall, .processes = wall, .cpu_time = wall};
}

WaitReport wait_report(WaitView view, const Profile& profile, const WaitOptions& options) {
  switch (view) {
    case WaitView::kWall:
      return wall_report(profile, options);
    case WaitView::kProcesses:
      return processes_report(profile, options);
    case WaitView::kSyscalls:
      return syscalls_report(profile, options);
    case WaitView::kLocks:
      return locks_report(profile, options);
  }
  return {};
}

}  // namespace oprof
