// How TaskTable finds a sample's cgroup: by the id in it, else from /proc or from a parent.
#include <algorithm>
#include <utility>

#include "daemon/tasks/task_table.h"

namespace oprof {
namespace {

// A process is mostly moved when it is young, so its cgroup is trusted longer as it ages.
constexpr Nanoseconds kCgroupTrustedAtLeast = 100 * kMillisecond;
constexpr Nanoseconds kCgroupTrustedAtMost = 4 * kSecond;
// A younger process is taken to be where its parent is: most are gone before /proc is asked.
constexpr Nanoseconds kCgroupInheritedFor = 2 * kMillisecond;

}  // namespace

const CgroupPath& TaskTable::cgroup_of_sample(const TrackedThread& thread, Nanoseconds time,
                                              std::uint64_t cgroup_id) {
  if (!config_.procfs) return thread.process->cgroup;
  CgroupQuestion question{
      .time = time, .last_move = config_.last_cgroup_move ? config_.last_cgroup_move() : time};
  if (cgroup_id != 0 && has_cgroup_ids()) {
    const CgroupPath& path = cgroups_->path_of(cgroup_id);
    question.in_unified_root = cgroups_->is_hybrid() && path_in(path) == "/";
    if (path && !question.in_unified_root) return path;
  }
  return cgroup_of(*thread.process, thread.tid, question);
}

const CgroupPath& TaskTable::cgroup_of(TrackedProcess& process, std::uint32_t tid,
                                       const CgroupQuestion& question) {
  if (question.last_move < process.cgroup_certain_at) return process.cgroup;
  const Nanoseconds trusted_for =
      std::clamp(4 * std::min(wall(process.cgroup_read_at) - process.record.start, kMinute),
                 kCgroupTrustedAtLeast, process.kernel_thread ? kMinute : kCgroupTrustedAtMost);
  const bool will_do = process.cgroup_read_at == 0
                           ? inherit_cgroup(process, question)
                           : question.time - process.cgroup_read_at < trusted_for;
  if (!will_do) read_cgroup(process, tid, question);
  return process.cgroup;
}

// Whether the parent's will do.
bool TaskTable::inherit_cgroup(TrackedProcess& process, const CgroupQuestion& question) {
  const bool brief =
      process.known_to_be_gone || wall(question.time) - process.record.start < kCgroupInheritedFor;
  // In the unified hierarchy, a child can also be born elsewhere than its parent is.
  const bool unmoved = question.in_unified_root && wall(question.last_move) < process.record.start;
  const ProcessPointer parent = brief || unmoved ? process.parent.lock() : nullptr;
  if (!parent) return false;
  process.cgroup = cgroup_of(*parent, parent->record.pid, question);
  const bool certain = unmoved && question.last_move < parent->cgroup_certain_at;
  if (certain) process.cgroup_certain_at = question.time;
  return certain || brief;
}

void TaskTable::read_cgroup(TrackedProcess& process, std::uint32_t tid,
                            const CgroupQuestion& question) {
  const std::uint32_t pid = process.record.pid;
  std::string path = config_.procfs->cgroup(pid, tid);
  // A process that is ending shows as being in the root of every version 1 hierarchy.
  const bool ending = path == "/" && path_in(process.cgroup) != "/" && !process.kernel_thread &&
                      config_.procfs->command_line(pid, tid).empty();
  const bool seen_itself =
      std::exchange(process.cgroup_read_at, question.time) != 0 && process.cgroup;
  if (!path.empty() && !ending) {
    process.cgroup_certain_at = question.time;
    if (path != path_in(process.cgroup))
      process.cgroup = std::make_shared<std::string>(std::move(path));
  } else if (const ProcessPointer parent = process.parent.lock(); parent && !seen_itself) {
    process.cgroup = cgroup_of(*parent, parent->record.pid, question);
  }
}

}  // namespace oprof
