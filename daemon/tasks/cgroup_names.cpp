#include "daemon/tasks/cgroup_names.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <array>
#include <cstring>

#include "libop/base/files.h"

namespace oprof {
namespace {

constexpr int kKernfsHandle = 0xfe;  // FILEID_KERNFS: the handle is the id.

}  // namespace

CgroupNames::CgroupNames() {
  const std::string own = try_read_file("/proc/self/cgroup").value_or("");
  if (own.find("perf_event") != std::string::npos) return;
  hybrid_ = !own.starts_with("0::");
  for (const char* place : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
    struct statfs about {};
    if (statfs(place, &about) != 0 || about.f_type != CGROUP2_SUPER_MAGIC) continue;
    mount_point_ = place;
    mount_.reset(open(place, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return;
  }
}

std::string CgroupNames::path_of(std::uint64_t id) const {
  const file_handle header{.handle_bytes = sizeof id, .handle_type = kKernfsHandle};
  alignas(file_handle) std::array<std::byte, sizeof header + sizeof id> handle{};
  std::memcpy(handle.data(), &header, sizeof header);
  std::memcpy(handle.data() + sizeof header, &id, sizeof id);
  const UniqueFd directory(open_by_handle_at(
      mount_.get(), reinterpret_cast<file_handle*>(handle.data()), O_PATH | O_CLOEXEC));
  if (!directory) return {};
  const std::string path =
      read_link("/proc/self/fd/" + std::to_string(directory.get())).value_or("");
  if (path == mount_point_) return "/";
  if (!path.starts_with(mount_point_ + "/")) return {};
  return path.substr(mount_point_.size());
}

}  // namespace oprof
