#include "events/tracepoints.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

UniqueFd mounted_tracefs() {
  for (const char* path : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    UniqueFd root(::open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (root && ::faccessat(root.get(), "events", X_OK, AT_EACCESS) == 0) return root;
  }
  return {};
}

UniqueFd detached_tracefs() {
  // glibc has these calls only from 2.36.
  const UniqueFd context(static_cast<int>(::syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!context ||
      ::syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    return {};
  }
  return UniqueFd(static_cast<int>(::syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, 0)));
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.find_first_of("/.") == std::string_view::npos;
}

}  // namespace

Tracepoints::Tracepoints() : root_(mounted_tracefs()) {
  if (!root_) root_ = detached_tracefs();
  if (root_) return;
  if (errno == ENODEV) {
    obstacle_ = "this kernel was built without tracepoints (CONFIG_EVENT_TRACING)";
  } else if (errno == EPERM || errno == EACCES) {
    obstacle_ = "only root may list tracepoints, unless /sys/kernel/tracing is mounted readable";
  } else {
    obstacle_ = "tracefs is not mounted, and mounting it failed: " + errno_text(errno);
  }
}

std::optional<std::string> Tracepoints::read(std::string_view relative_path) const {
  return try_read_file(fmt::format("/proc/self/fd/{}/{}", root_.get(), relative_path));
}

std::optional<std::uint64_t> Tracepoints::id(std::string_view subsystem,
                                             std::string_view event) const {
  if (!is_plain_name(subsystem) || !is_plain_name(event)) return std::nullopt;
  const auto text = read(fmt::format("events/{}/{}/id", subsystem, event));
  return text ? parse_unsigned(trim(*text)) : std::nullopt;
}

std::vector<std::string> Tracepoints::names() const {
  const std::string text = read("available_events").value_or("");
  const auto words = split_words(text);
  std::vector<std::string> names(words.begin(), words.end());
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace oprof
