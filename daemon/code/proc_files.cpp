#include "daemon/code/proc_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>

#include "libop/base/descriptors.h"
#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/image/elf_file.h"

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

std::string read_process_source(std::uint32_t pid, const std::string& path) {
  constexpr off_t kLargestSource = 4 << 20;
  const std::optional<std::string> directory = live_thread_directory(pid);
  const auto owner = directory ? read_process_owner(*directory) : std::nullopt;
  UniqueFd root = directory ? open_root_of(*directory) : UniqueFd();
  if (!root) root.reset(open("/", O_PATH | O_CLOEXEC));
  const UniqueFd handle = open_in_root(root.get(), path, O_PATH);
  struct stat status {};
  if (fstat(handle.get(), &status) != 0 || status.st_size > kLargestSource ||
      ((status.st_mode & S_IROTH) == 0 && !(owner && owner->user == status.st_uid))) {
    return {};
  }
  return read_at(open_regular_file(handle_path(handle.get())).get(), 0, status.st_size);
}

std::string build_id_of_notes(const std::string& path) {
  return build_id_in_notes(bytes_of(try_read_file(path).value_or("")));
}

bool has_ended(std::uint32_t pid) {
  return kill(static_cast<pid_t>(pid), 0) != 0 && errno == ESRCH;
}

}  // namespace oprof
