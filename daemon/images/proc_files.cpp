#include "daemon/images/proc_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cerrno>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {

std::optional<std::string> live_thread_directory(std::uint32_t pid) {
  const std::string main = fmt::format("/proc/{}", pid);
  if (read_link(main + "/exe")) return main;
  try {
    for (const std::string& thread : list_directory(main + "/task")) {
      if (read_link("/proc/" + thread + "/exe")) return "/proc/" + thread;
    }
  } catch (const Error&) {
    // It ended while we listed it, or is not ours to see.
  }
  return std::nullopt;
}

std::optional<ProcessOwner> read_process_owner(const std::string& directory) {
  const std::optional<std::string> text = try_read_file(directory + "/status");
  if (!text) return std::nullopt;
  ProcessOwner owner;
  for (const std::string_view line : split(*text, '\n')) {
    const bool pid = line.starts_with("Tgid:") || line.starts_with("NStgid:");
    if (!pid && !line.starts_with("Uid:")) continue;
    // The last of each: the innermost namespace's pid, and the user that files are made as.
    const auto value =
        static_cast<std::uint32_t>(parse_unsigned(split_words(line).back(), 10).value_or(0));
    (pid ? owner.own_pid : owner.user) = value;
  }
  return owner;
}

UniqueFd open_process_memory(std::uint32_t pid) {
  const std::optional<std::string> directory = live_thread_directory(pid);
  const std::string path = directory.value_or(fmt::format("/proc/{}", pid)) + "/mem";
  return UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::string read_process_memory(std::uint32_t pid, std::uint64_t address, std::size_t size) {
  return read_at(open_process_memory(pid).get(), address, size);
}

UniqueFd open_root_of(const std::string& directory) {
  return UniqueFd(open((directory + "/root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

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
