#include "daemon/service/confinement.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>

#include "libop/base/error.h"

namespace oprof {
namespace {

// New settings may ask for any event at any time, so this is the most that any event needs.
// packaging/oprofiled.service.in has the same list.
constexpr int kNeededCapabilities[] = {
    CAP_PERFMON,          // Events on every CPU.
    CAP_BPF,              // The events that measure waiting, kernel names, CPU times and cgroups.
    CAP_SYS_ADMIN,        // Probes, tracefs, /proc/PID/map_files; all of the above before 5.8.
    CAP_SYS_PTRACE,       // Other users' /proc/PID.
    CAP_DAC_READ_SEARCH,  // Other users' binaries.
    CAP_SYSLOG,           // Addresses in /proc/kallsyms.
    CAP_IPC_LOCK,         // Rings beyond the limit on locked memory.
    CAP_SYS_NICE,         // Draining the rings on time on a busy machine.
    CAP_NET_ADMIN,        // The CPU time of processes that end, where there is no BPF.
    CAP_SETUID,           // Parsing binaries as nobody,
    CAP_SETGID,           // in no group,
    CAP_KILL,             // and ending that helper when it hangs.
    CAP_CHOWN,            // Giving kept binaries the readers of their originals.
};

}  // namespace

void survive_failed_writes() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void forbid_core_dumps() {
  // The limit alone does not stop a core_pattern that is a pipe.
  const rlimit none{0, 0};
  ::setrlimit(RLIMIT_CORE, &none);
  ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

void drop_needless_capabilities() {
  std::uint64_t needed = 0;
  for (const int capability : kNeededCapabilities) needed |= std::uint64_t{1} << capability;
  for (int capability = 0; capability < 64; ++capability) {
    // This fails without CAP_SETPCAP, and then "no new privileges" is what keeps them away.
    if ((needed >> capability & 1) == 0) ::prctl(PR_CAPBSET_DROP, capability, 0, 0, 0);
  }
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);

  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct halves[2] = {};
  if (::syscall(SYS_capget, &header, halves) != 0) throw os_error("cannot read capabilities");
  for (__user_cap_data_struct& half : halves) {
    half.permitted &= static_cast<std::uint32_t>(needed);
    half.effective = half.permitted;
    half.inheritable = 0;
    needed >>= 32;
  }
  if (::syscall(SYS_capset, &header, halves) != 0) throw os_error("cannot drop capabilities");
}

}  // namespace oprof
