#pragma once

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <optional>

namespace oprof {

// How a child has ended, as wait(2) says; nothing while it runs, unless the call is to `block`.
// It is not reaped, so others can ask too.
inline std::optional<int> peek_wait_status(pid_t child, bool block = false,
                                           rusage* usage = nullptr) {
  siginfo_t end{};
  // The C library's waitid() lacks the last argument.
  TEMP_FAILURE_RETRY(
      ::syscall(SYS_waitid, P_PID, child, &end, WEXITED | WNOWAIT | (block ? 0 : WNOHANG), usage));
  if (end.si_pid == 0) return std::nullopt;
  if (end.si_code == CLD_EXITED) return W_EXITCODE(end.si_status, 0);
  return end.si_status | (end.si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

}  // namespace oprof
