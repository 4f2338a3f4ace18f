#include "daemon/sources/waits/syscall_names.h"

#include <asm/unistd.h>

#include <cstring>
#include <initializer_list>
#include <iterator>
#include <string_view>
#include <vector>

#include "daemon/sources/waits/arm32_syscalls.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

struct NumberedCall {
  std::uint32_t number;
  const char* name;
};

// From this number on all architectures agree, so we can know calls that are newer than the
// headers that we were built with.
constexpr std::uint32_t kFirstCommonCall = 424;
constexpr const char* kCommonCalls[] = {"pidfd_send_signal",
                                        "io_uring_setup",
                                        "io_uring_enter",
                                        "io_uring_register",
                                        "open_tree",
                                        "move_mount",
                                        "fsopen",
                                        "fsconfig",
                                        "fsmount",
                                        "fspick",
                                        "pidfd_open",
                                        "clone3",
                                        "close_range",
                                        "openat2",
                                        "pidfd_getfd",
                                        "faccessat2",
                                        "process_madvise",
                                        "epoll_pwait2",
                                        "mount_setattr",
                                        "quotactl_fd",
                                        "landlock_create_ruleset",
                                        "landlock_add_rule",
                                        "landlock_restrict_self",
                                        "memfd_secret",
                                        "process_mrelease",
                                        "futex_waitv",
                                        "set_mempolicy_home_node",
                                        "cachestat",
                                        "fchmodat2",
                                        "map_shadow_stack",
                                        "futex_wake",
                                        "futex_wait",
                                        "futex_requeue",
                                        "statmount",
                                        "listmount",
                                        "lsm_get_self_attr",
                                        "lsm_set_self_attr",
                                        "lsm_list_modules",
                                        "mseal",
                                        "setxattrat",
                                        "getxattrat",
                                        "listxattrat",
                                        "removexattrat",
                                        "open_tree_attr",
                                        "file_getattr",
                                        "file_setattr"};

std::vector<std::string_view> by_number(std::initializer_list<NumberedCall> calls) {
  std::vector<std::string_view> names(kFirstCommonCall);
  names.insert(names.end(), std::begin(kCommonCalls), std::end(kCommonCalls));
  names.resize(1024);
  for (const NumberedCall& call : calls) {
    if (call.number < names.size()) names[call.number] = call.name;
  }
  return names;
}

std::vector<std::string_view> compat_names() {
  std::vector<std::string_view> names = by_number({
#include "compat_syscalls.inc"
  });
#if defined(__aarch64__)
  const std::vector<std::string_view> listed = split_words(kArm32Syscalls);
  for (std::size_t number = 0; number < listed.size(); ++number) {
    if (listed[number] != "-") names[number] = listed[number];
  }
#endif
  return names;
}

}  // namespace

std::string syscall_name(std::uint32_t number, bool is_32_bit) {
  static const std::vector<std::string_view> native = by_number({
#include "native_syscalls.inc"
  });
  static const std::vector<std::string_view> compat = compat_names();
  const std::vector<std::string_view>& names = is_32_bit ? compat : native;
  if (number < names.size() && !names[number].empty()) return std::string(names[number]);
  return (is_32_bit ? "syscall32_" : "syscall_") + std::to_string(static_cast<int>(number));
}

std::string error_name(int errnum) {
  // The kernel's own, for a call that a signal has interrupted and that may start again.
  constexpr int kFirstRestart = 512;
  constexpr int kLastRestart = 516;
  if (errnum >= kFirstRestart && errnum <= kLastRestart) return "ERESTART";
  const char* name = strerrorname_np(errnum);
  return name != nullptr ? name : "E" + std::to_string(errnum);
}

}  // namespace oprof
