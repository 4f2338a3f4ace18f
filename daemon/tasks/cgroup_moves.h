#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "daemon/bpf/shared_array.h"
#include "libop/base/time.h"

namespace oprof {

// Knows when any task last changed its cgroup. Until then, /proc need not be asked twice.
class CgroupMoves {
 public:
  // Null without BPF or privilege.
  static std::shared_ptr<CgroupMoves> watch();

  // By the records' clock.
  [[nodiscard]] Nanoseconds latest() const { return std::atomic_ref(latest_[0]).load(); }

 private:
  SharedArray<Nanoseconds> latest_;
  std::vector<UniqueFd> links_;
};

}  // namespace oprof
