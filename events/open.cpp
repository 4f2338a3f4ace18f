#include "events/open.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "events/machine.h"

namespace oprof {
namespace {

bool may_open_clock(EventTarget target) {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_CPU_CLOCK;
  attr.disabled = 1;
  return static_cast<bool>(try_open_event(attr, target));
}

Error explain_denial(const std::string& what, const Event& event, const perf_event_attr& attr,
                     EventTarget target) {
  const std::int64_t paranoid =
      read_kernel_number("/proc/sys/kernel/perf_event_paranoid").value_or(2);
  // Levels above 2 are Debian's and Ubuntu's addition, and take no account of CAP_PERFMON.
  const std::string_view capability = paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
  if (::geteuid() == 0) {
    return Error(
        what + "the kernel refuses even root, as it does in a container",
        fmt::format("give the container {} and let it call perf_event_open, or run on the host",
                    capability));
  }
  if (event.kind == EventKind::kProbe && attr.type >= PERF_TYPE_MAX) {
    return Error(what + "uprobes and kprobes need privilege", "run as root");
  }
  const int allowed = target.pid == -1 ? 0 : attr.exclude_kernel == 0 ? 1 : 2;
  if (paranoid > allowed) {
    return Error(fmt::format("{}kernel.perf_event_paranoid is {}", what, paranoid),
                 fmt::format("run as root or with {}, or have root run: sysctl "
                             "kernel.perf_event_paranoid={}",
                             capability, allowed));
  }
  if (target.pid > 0) {
    return Error(what + "the process is another user's, or may not be traced", "run as root");
  }
  return Error(what + "permission denied", "run as root");
}

}  // namespace

UniqueFd try_open_event(const perf_event_attr& attr, EventTarget target) {
  perf_event_attr sized = attr;
  sized.size = sizeof sized;
  return UniqueFd(static_cast<int>(::syscall(SYS_perf_event_open, &sized, target.pid, target.cpu,
                                             target.group_fd, PERF_FLAG_FD_CLOEXEC)));
}

Error explain_open_failure(const Event& event, const perf_event_attr& attr, EventTarget target,
                           int errnum) {
  const std::string where = target.pid > 0     ? fmt::format(" in process {}", target.pid)
                            : target.pid == -1 ? fmt::format(" on all of CPU {}", target.cpu)
                                               : "";
  const std::string what = fmt::format(
      "cannot {} {}{}: ", attr.sample_period != 0 ? "sample" : "count", event.name, where);
  if (errnum == EACCES || errnum == EPERM) return explain_denial(what, event, attr, target);
  if (errnum == ESRCH) return Error(what + "there is no such process");
  if (errnum == ENOSYS) {
    return Error(what + "this kernel has no perf_event_open",
                 "use a kernel built with CONFIG_PERF_EVENTS, outside any sandbox that hides it");
  }
  if (errnum == ENODEV && target.cpu >= 0) return Error(what + "that CPU is offline");
  if (errnum == ENOSPC && attr.type == PERF_TYPE_BREAKPOINT) {
    return Error(what + "every debug register is in use (most CPUs have 4)",
                 "watch fewer addresses, or end the debugger that holds them");
  }
  if (errnum == EBUSY) return Error(what + "another program has the counters to itself");
  if (errnum == EINVAL && attr.freq != 0) {
    const auto most = read_kernel_number("/proc/sys/kernel/perf_event_max_sample_rate");
    if (most && attr.sample_freq > static_cast<std::uint64_t>(*most)) {
      return Error(fmt::format("{}kernel.perf_event_max_sample_rate is {}", what, *most),
                   "ask for a lower rate, or raise that setting");
    }
  }
  constexpr int kUnsupportedInstruction = 524;  // The kernel's own ENOTSUPP.
  if (errnum == kUnsupportedInstruction ||
      (errnum == EOPNOTSUPP && attr.type >= PERF_TYPE_MAX && event.kind == EventKind::kProbe)) {
    return Error(what + "the kernel cannot probe the instruction there",
                 "probe a later instruction, as SYMBOL+OFFSET");
  }
  if (event.kind == EventKind::kHardware && (errnum == ENOENT || errnum == EOPNOTSUPP)) {
    return Error(what + "this machine has no such counter", "choose another from ophelp's list");
  }
  if (errnum == EMFILE) return os_error(what.substr(0, what.size() - 2), errnum);
  return Error(what + errno_text(errnum));
}

UniqueFd open_event(const Event& event, const perf_event_attr& attr, EventTarget target) {
  UniqueFd fd = try_open_event(attr, target);
  if (!fd) throw explain_open_failure(event, attr, target, errno);
  return fd;
}

bool may_profile_kernel() { return may_open_clock({.pid = 0}); }
bool may_profile_system() { return may_open_clock({.cpu = std::max(0, ::sched_getcpu())}); }

}  // namespace oprof
