#include "control/opcontrol/status.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "control/opcontrol/daemon_handle.h"
#include "daemon/settings/daemonrc.h"
#include "daemon/settings/sampling_plan.h"
#include "events/cpus.h"
#include "events/machine.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/ipc/process_status.h"
#include "libop/session/directory.h"

namespace oprof {
namespace {

std::uint64_t bytes_under(const std::string& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return 0;
  if (!S_ISDIR(status.st_mode)) return status.st_size;
  std::uint64_t total = 0;
  const std::string prefix = path + "/";
  for (const std::string& name : list_directory(path)) total += bytes_under(prefix + name);
  return total;
}

void add_stored_events(SessionStatus& status) {
  try {
    for (const ResolvedEvent& event : plan_sampling(status.settings).sampling.events) {
      status.events.push_back({event.spec});
    }
  } catch (const Error& error) {
    status.event_problem = error.describe();
  }
}

void add_usage(SessionStatus& status) {
  if (status.daemon) {
    const auto memory = [pid = std::to_string(status.daemon->pid)](std::string_view field) {
      return parse_size(process_status_field(pid, field)).value_or(0);
    };
    status.memory_bytes = memory("VmRSS");
    status.peak_memory_bytes = memory("VmHWM");
  }
  try {
    const SessionPaths paths{status.directory};
    status.stored_bytes = bytes_under(paths.current()) + bytes_under(paths.images());
  } catch (const Error&) {
    status.stored_bytes.reset();
  }
}

void add_machine(SessionStatus& status) {
  utsname system{};
  ::uname(&system);
  status.kernel_release = system.release;
  status.online_cpus = online_cpus().size();
  status.paranoid = read_kernel_number("/proc/sys/kernel/perf_event_paranoid");
  try {
    const Resolution usual =
        resolve_events({}, {.default_rate_hz = status.settings.default_rate_hz});
    status.default_event = usual.events.front().spec;
    status.hardware_counters = usual.events.front().event.kind == EventKind::kHardware;
  } catch (const Error& error) {
    status.event_problem = error.describe();
  }
}

}  // namespace

SessionStatus gather_status(const std::string& directory, bool in_full) {
  SessionStatus status{.directory = directory, .daemon = read_daemon_status(directory)};
  if (status.daemon) {
    status.settings = live_settings(*status.daemon, directory);
    status.events = status.daemon->events;
  } else {
    status.settings = load_settings(directory);
    if (in_full || !status.settings.events.empty()) add_stored_events(status);
  }
  if (in_full) {
    add_usage(status);
    add_machine(status);
  }
  return status;
}

}  // namespace oprof
