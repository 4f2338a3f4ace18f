#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "daemon/bpf/bpf_object.h"
#include "daemon/bpf/programs.h"
#include "libop/base/time.h"

namespace oprof {

// Knows when any task last changed its cgroup. Until then, /proc need not be asked twice.
class CgroupMoves {
 public:
  // Null without BPF or privilege.
  static std::shared_ptr<CgroupMoves> watch() { return make_if_bpf_allows<CgroupMoves>(); }
  CgroupMoves() : object_("changes of cgroup", cgroup_moves_code()) {
    object_.load();
    latest_ = object_.map_memory<Nanoseconds>("latest", 1).data();
    for (const char* point : {"cgroup_attach_task", "cgroup_transfer_tasks", "cgroup_rename"}) {
      links_.push_back(object_.attach("oprof_cgroups", point));
    }
    std::atomic_ref(*latest_).store(monotonic_now());
  }

  // By the records' clock.
  [[nodiscard]] Nanoseconds latest() const { return std::atomic_ref(*latest_).load(); }

 private:
  BpfObject object_;
  Nanoseconds* latest_ = nullptr;
  std::vector<BpfLink> links_;
};

}  // namespace oprof
