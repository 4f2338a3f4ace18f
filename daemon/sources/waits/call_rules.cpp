#include "daemon/sources/waits/call_rules.h"

#include <map>
#include <string_view>
#include <utility>

#include "daemon/sources/waits/syscall_names.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

constexpr std::pair<bpf::call_rule, std::string_view> kCallsByRule[] = {
    {bpf::kOnFutex, "futex futex_time64 futex_wait"},
    {bpf::kOnPolledFiles, "poll ppoll ppoll_time64"},
    {bpf::kOnEpoll, "epoll_wait epoll_pwait epoll_pwait2"},
    {bpf::kOnFile,
     "close fsync fdatasync syncfs sync_file_range sync_file_range2 lseek _llseek fstat fstat64 "
     "ftruncate ftruncate64 fallocate readahead flock fcntl fcntl64 ioctl getdents getdents64 "
     "accept accept4 shutdown vmsplice"},
    {bpf::kReadsFile, "read pread64 readv preadv preadv2 recv recvfrom recvmsg"},
    {bpf::kWritesFile, "write pwrite64 writev pwritev pwritev2 send sendto sendmsg"},
    {bpf::kReadsMessages, "recvmmsg recvmmsg_time64"},
    {bpf::kWritesMessages, "sendmmsg"},
    {bpf::kCopiesSecondToFirst, "sendfile sendfile64"},
    {bpf::kCopiesFirstToSecond, "tee"},
    {bpf::kCopiesFirstToThird, "splice copy_file_range"},
    {bpf::kConnects, "connect"},
    {bpf::kOnPath,
     "stat stat64 lstat lstat64 statfs statfs64 access readlink execve truncate truncate64 unlink "
     "rename mkdir rmdir"},
    {bpf::kOnPathAt,
     "newfstatat fstatat64 statx faccessat faccessat2 readlinkat execveat unlinkat renameat "
     "renameat2 mkdirat"},
    {bpf::kOpensPath, "open creat"},
    {bpf::kOpensPathAt, "openat openat2"},
};

}  // namespace

void write_call_rules(bpf::wait_control& control) {
  std::map<std::string_view, bpf::call_rule> rules;
  for (const auto& [rule, calls] : kCallsByRule) {
    for (const std::string_view call : split_words(calls)) rules[call] = rule;
  }
  for (const bool is_32_bit : {false, true}) {
    for (std::uint32_t number = 0; number < bpf::kCallsWithRules; ++number) {
      const auto found = rules.find(syscall_name(number, is_32_bit));
      if (found != rules.end()) control.call_rules[is_32_bit][number] = found->second;
    }
  }
}

}  // namespace oprof
