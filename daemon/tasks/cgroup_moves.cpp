#include "daemon/tasks/cgroup_moves.h"

#include "daemon/bpf/programs.h"
#include "daemon/rings/clock.h"

namespace oprof {

std::shared_ptr<CgroupMoves> CgroupMoves::watch() { return make_if_bpf_allows<CgroupMoves>(); }

CgroupMoves::CgroupMoves() : object_("changes of cgroup", cgroup_moves_code()) {
  object_.load();
  latest_ = object_.map_memory<Nanoseconds>("latest", 1).data();
  for (const char* tracepoint : {"cgroup_attach_task", "cgroup_transfer_tasks", "cgroup_rename"}) {
    links_.push_back(object_.attach("oprof_cgroups", tracepoint));
  }
  std::atomic_ref(*latest_).store(record_clock_now());
}

}  // namespace oprof
