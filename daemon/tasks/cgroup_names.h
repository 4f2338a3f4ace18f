#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "libop/base/unique_fd.h"

namespace oprof {

// Shared, as each new process takes its parent's. Null if it is not known.
using CgroupPath = std::shared_ptr<const std::string>;
inline std::string_view path_in(const CgroupPath& cgroup) {
  return cgroup ? *cgroup : std::string_view();
}

// Names the cgroup ids in samples, which are exact even for a process that is gone.
class CgroupNames {
 public:
  CgroupNames();

  // Whether samples' ids belong to the unified hierarchy, and that is mounted.
  [[nodiscard]] bool usable() const { return static_cast<bool>(mount_); }
  // Then a process in its root may be elsewhere in another hierarchy.
  [[nodiscard]] bool is_hybrid() const { return hybrid_; }
  const CgroupPath& path_of(std::uint64_t id);

 private:
  [[nodiscard]] CgroupPath look_up(std::uint64_t id) const;

  std::string mount_point_;
  UniqueFd mount_;
  bool hybrid_ = false;
  std::unordered_map<std::uint64_t, CgroupPath> paths_;
};

}  // namespace oprof
