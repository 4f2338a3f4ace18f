#include "daemon/tasks/cgroup_moves.h"

#include "daemon/rings/clock.h"

namespace oprof {

std::shared_ptr<CgroupMoves> CgroupMoves::watch() {
  auto moves = std::make_shared<CgroupMoves>();
  if (!moves->latest_) return nullptr;
  BpfCode code;
  code.call(BPF_FUNC_ktime_get_ns);
  code.point_at(BPF_REG_1, moves->latest_.map(), 0);
  code.write(BPF_REG_1, 0, BPF_REG_0);
  code.finish();
  const UniqueFd program = code.load("oprof_cgroups", BPF_PROG_TYPE_RAW_TRACEPOINT);
  for (const char* tracepoint : {"cgroup_attach_task", "cgroup_transfer_tasks", "cgroup_rename"}) {
    if (!moves->links_.emplace_back(attach_to_tracepoint(program, tracepoint))) return nullptr;
  }
  std::atomic_ref(moves->latest_[0]).store(record_clock_now());
  return moves;
}

}  // namespace oprof
