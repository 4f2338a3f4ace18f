#include "libop/base/descriptors.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>

namespace oprof {

UniqueFd open_in_root(int root, const std::string& path, int flags) {
  open_how how{.flags = static_cast<std::uint64_t>(flags | O_CLOEXEC), .resolve = RESOLVE_IN_ROOT};
  return UniqueFd(static_cast<int>(syscall(SYS_openat2, root, path.c_str(), &how, sizeof how)));
}

bool is_out_of_descriptors(int errnum) { return errnum == EMFILE || errnum == ENFILE; }

// The kernel gives out the lowest free number, so the highest stay free for brief uses.
bool can_spare_descriptor(int fd) {
  constexpr rlim_t kReserve = 24;
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(fd) + kReserve < limit.rlim_cur;
}

std::string handle_path(int handle) { return fmt::format("/proc/self/fd/{}", handle); }

UniqueFd reopen_handle(int handle) {
  // Without O_NONBLOCK, the holder of a lease could keep us waiting.
  return UniqueFd(open(handle_path(handle).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::string read_at(int fd, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  const ssize_t got = TEMP_FAILURE_RETRY(pread(fd, bytes.data(), size, static_cast<off_t>(offset)));
  bytes.resize(got > 0 ? got : 0);
  return bytes;
}

}  // namespace oprof
