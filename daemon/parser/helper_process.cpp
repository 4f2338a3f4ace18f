#include <grp.h>
#include <linux/capability.h>
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "daemon/parser/binary_parser.h"
#include "daemon/parser/helper_protocol.h"
#include "daemon/parser/helper_sandbox.h"
#include "libop/base/unique_fd.h"

namespace oprof {
namespace {

constexpr uid_t kNobody = 65534;
constexpr rlim_t kHelperMemory = rlim_t{2} << 30;
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kHasShadowMemory = true;
#elif defined(__has_feature)
constexpr bool kHasShadowMemory =
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
constexpr bool kHasShadowMemory = false;
#endif

bool helper_hook_reached = false;

void lower_limit(int resource, rlim_t most) {
  const rlimit limit{most, most};
  setrlimit(resource, &limit);
}

bool drop_helper_privileges() {
  // In a user namespace that maps root alone there is nobody else to be; the rest still goes.
  if (geteuid() == 0 && setgroups(0, nullptr) == 0 && setresgid(kNobody, kNobody, kNobody) == 0 &&
      setresuid(kNobody, kNobody, kNobody) != 0 && errno != EINVAL && errno != EPERM) {
    return false;
  }
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  if (syscall(SYS_capset, &header, none.data()) != 0) return false;
  lower_limit(RLIMIT_CORE, 0);
  lower_limit(RLIMIT_NPROC, 0);
  lower_limit(RLIMIT_NOFILE, 32);
  lower_limit(RLIMIT_FSIZE, kHelperMemory);
  if (!kHasShadowMemory) lower_limit(RLIMIT_DATA, kHelperMemory);
  // It is handed other users' files, so the rest of its user's processes may not look into it.
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
         chdir("/") == 0;
}

// False once the daemon has gone.
bool serve_helper_request() {
  ParseRequest packet;
  HelperFds fds{};
  iovec data{&packet, sizeof packet};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fds)> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  if (TEMP_FAILURE_RETRY(recvmsg(kHelperSocket, &message, 0)) != sizeof packet) return false;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_len != CMSG_LEN(sizeof fds)) return false;
  std::memcpy(fds.data(), CMSG_DATA(header), sizeof fds);

  HelperReply reply;
  {
    const UniqueFd binary(fds[0]);
    const UniqueFd memfd(fds[1]);
    const UniqueFd root(fds[2]);
    alarm(1800);  // For a daemon that is no longer there to end an endless parse.
    if (packet.root >= 0) packet.root = root.get();
    reply.fault = static_cast<std::uint64_t>(parse_file(binary.get(), packet, memfd.get()));
    alarm(0);
  }
  reply.cpu_time = own_cpu_time();
  const bool sent = send(kHelperSocket, &reply, sizeof reply, MSG_NOSIGNAL) == sizeof reply;
  // Files come in bursts, and faulting the heap in again for each costs as much as parsing it. Few
  // need as much as a large one has left.
  constexpr int kBurstMilliseconds = 500;
  constexpr std::size_t kKeptInBursts = 2 << 20;
  malloc_trim(kKeptInBursts);
  pollfd next{kHelperSocket, POLLIN, 0};
  if (poll(&next, 1, kBurstMilliseconds) == 0) malloc_trim(0);
  return sent;
}

}  // namespace

bool can_be_helper() { return helper_hook_reached; }

void run_image_helper_if_asked(int argc, const char* const* argv) {
  helper_hook_reached = true;
  if (argc != 2 || argv[1] != kHelperArgument) return;
  prctl(PR_SET_NAME, argv[0]);
  if (getpriority(PRIO_PROCESS, 0) < 0) setpriority(PRIO_PROCESS, 0, 0);
  // Ctrl-C reaches the whole process group, and the last samples still need their names.
  sigset_t ignored;
  sigemptyset(&ignored);
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) sigaddset(&ignored, number);
  pthread_sigmask(SIG_SETMASK, &ignored, nullptr);
  if (!drop_helper_privileges()) _exit(1);
  mallopt(M_MMAP_THRESHOLD, 512 << 10);  // So that each step over a large file frees its tables.
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  if (!kHasShadowMemory) enter_helper_sandbox();  // A sanitizer needs many more calls.
  while (serve_helper_request()) {
  }
  _exit(0);
}

}  // namespace oprof
