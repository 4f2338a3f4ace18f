#include "daemon/parser/helper_sandbox.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <initializer_list>
#include <memory>

#include "libop/base/unique_fd.h"

namespace oprof {
namespace {

// A seccomp filter cannot see the flags of openat2, which finds debug files in containers.
void forbid_writing_files() {
  const landlock_ruleset_attr forbidden{.handled_access_fs = LANDLOCK_ACCESS_FS_WRITE_FILE |
                                                             LANDLOCK_ACCESS_FS_MAKE_REG};
  const UniqueFd rules(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &forbidden, sizeof forbidden, 0)));
  if (rules) syscall(SYS_landlock_restrict_self, rules.get(), 0);
}

void filter_system_calls() {
  // Not a kill: the C library tries calls that it can do without, and each version has others.
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                                seccomp_release);
  if (!filter) return;
  // A name that this architecture lacks adds nothing.
  const auto allow = [&](std::initializer_list<const char*> names,
                         std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (const char* name : names) {
      seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name),
                             conditions.size(), conditions.begin());
    }
  };
  const auto without = [](unsigned argument, scmp_datum_t flags) {
    return scmp_arg_cmp{argument, SCMP_CMP_MASKED_EQ, flags, 0};
  };
  allow({"recvmsg", "send", "sendto", "poll", "ppoll", "ppoll_time64", "write", "close"});
  allow({"read", "pread64", "lseek", "_llseek", "readlink", "readlinkat", "openat2"});
  allow({"stat", "stat64", "fstat", "fstat64", "newfstatat", "fstatat64", "statx"});
  allow({"open"}, {without(1, O_ACCMODE | O_CREAT | O_TRUNC)});
  allow({"openat"}, {without(2, O_ACCMODE | O_CREAT | O_TRUNC)});
  allow({"brk", "munmap", "mremap", "madvise", "futex", "futex_time64"});
  allow({"mmap", "mmap2", "mprotect"}, {without(2, PROT_EXEC)});
  allow({"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigreturn", "restart_syscall"});
  allow({"alarm", "setitimer", "clock_gettime", "clock_gettime64", "getrusage", "getrandom"});
  allow({"getpid", "gettid", "getuid", "getuid32", "geteuid", "geteuid32", "exit", "exit_group"});
  allow({"tgkill"}, {{0, SCMP_CMP_EQ, static_cast<scmp_datum_t>(getpid()), 0}});  // For abort().
  seccomp_load(filter.get());
}

}  // namespace

void enter_helper_sandbox() {
  forbid_writing_files();
  filter_system_calls();
}

}  // namespace oprof
