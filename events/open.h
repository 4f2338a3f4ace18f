// perf_event_open, with errors that name the cause and the fix.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "events/resolve.h"
#include "libop/base/error.h"
#include "libop/base/unique_fd.h"

namespace oprof {

struct EventTarget {
  pid_t pid = -1;  // -1 for every task, 0 for the caller.
  int cpu = -1;    // -1 for whichever CPU the task runs on.
  int group_fd = -1;
};

// The bare call, close-on-exec. On failure, see errno: ENODEV means that the CPU is offline,
// and ESRCH that the task is gone.
UniqueFd try_open_event(const perf_event_attr& attr, EventTarget target);

Error explain_open_failure(const Event& event, const perf_event_attr& attr, EventTarget target,
                           int errnum);

// `attr` is one of the event's encodings, with the caller's additions.
UniqueFd open_event(const Event& event, const perf_event_attr& attr, EventTarget target);

// Whether this process may see kernel mode. If not, an attr needs exclude_kernel, and with call
// chains exclude_callchain_kernel too.
bool may_profile_kernel();
// Whether this process may open events for every task on a CPU.
bool may_profile_system();

}  // namespace oprof
