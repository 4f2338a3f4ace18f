#pragma once

#include <cstdint>
#include <string>

#include "libop/base/unique_fd.h"

namespace oprof {

// Names the cgroup ids in samples, which are exact even for a process that is gone.
class CgroupNames {
 public:
  CgroupNames();

  // Whether samples' ids belong to the unified hierarchy, and that is mounted.
  [[nodiscard]] bool usable() const { return static_cast<bool>(mount_); }
  // Then a process in its root may be elsewhere in another hierarchy.
  [[nodiscard]] bool is_hybrid() const { return hybrid_; }
  // Empty if it is gone.
  [[nodiscard]] std::string path_of(std::uint64_t id) const;

 private:
  std::string mount_point_;
  UniqueFd mount_;
  bool hybrid_ = false;
};

}  // namespace oprof
