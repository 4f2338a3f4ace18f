#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "daemon/bpf/bpf_object.h"
#include "libop/base/time.h"

namespace oprof {

// Knows when any task last changed its cgroup. Until then, /proc need not be asked twice.
class CgroupMoves {
 public:
  // Null without BPF or privilege.
  static std::shared_ptr<CgroupMoves> watch();
  CgroupMoves();

  // By the records' clock.
  [[nodiscard]] Nanoseconds latest() const { return std::atomic_ref(*latest_).load(); }

 private:
  BpfObject object_;
  Nanoseconds* latest_ = nullptr;
  std::vector<BpfLink> links_;
};

}  // namespace oprof
