#include "daemon/tasks/cgroup_finder.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace oprof {
namespace {

// A process is mostly moved when it is young, so its cgroup is trusted longer as it ages.
constexpr Nanoseconds kCgroupTrustedAtLeast = 100 * kMillisecond;
constexpr Nanoseconds kCgroupTrustedAtMost = 4 * kSecond;
// A younger process is taken to be where its parent is: most are gone before /proc is asked.
constexpr Nanoseconds kCgroupInheritedFor = 2 * kMillisecond;

}  // namespace

const CgroupPath& CgroupFinder::find(const TrackedThread& thread, Nanoseconds time,
                                     WallTime clock_offset, std::uint64_t cgroup_id) {
  Question question{
      .time = time, .clock_offset = clock_offset, .last_move = last_move_ ? last_move_() : time};
  if (cgroup_id != 0 && can_name_ids()) {
    const CgroupPath& path = names_.path_of(cgroup_id);
    question.in_unified_root = names_.is_hybrid() && path_in(path) == "/";
    if (path && !question.in_unified_root) return path;
  }
  return cgroup_of(*thread.process, thread.tid, question);
}

const CgroupPath& CgroupFinder::cgroup_of(TrackedProcess& process, std::uint32_t tid,
                                          const Question& question) {
  if (question.last_move < process.cgroup_certain_at) return process.cgroup;
  const Nanoseconds trusted_for = std::clamp(
      4 * std::min(process.cgroup_read_at + question.clock_offset - process.record.start, kMinute),
      kCgroupTrustedAtLeast, process.kernel_thread ? kMinute : kCgroupTrustedAtMost);
  const bool will_do = process.cgroup_read_at == 0
                           ? inherit(process, question)
                           : question.time - process.cgroup_read_at < trusted_for;
  if (!will_do) read(process, tid, question);
  return process.cgroup;
}

// Whether the parent's will do.
bool CgroupFinder::inherit(TrackedProcess& process, const Question& question) {
  const bool brief =
      process.known_to_be_gone ||
      question.time + question.clock_offset - process.record.start < kCgroupInheritedFor;
  // In the unified hierarchy, a child can also be born elsewhere than its parent is.
  const bool unmoved =
      question.in_unified_root && question.last_move + question.clock_offset < process.record.start;
  const auto parent = brief || unmoved ? process.parent.lock() : nullptr;
  if (!parent) return false;
  process.cgroup = cgroup_of(*parent, parent->record.pid, question);
  const bool certain = unmoved && question.last_move < parent->cgroup_certain_at;
  if (certain) process.cgroup_certain_at = question.time;
  return certain || brief;
}

void CgroupFinder::read(TrackedProcess& process, std::uint32_t tid, const Question& question) {
  const std::uint32_t pid = process.record.pid;
  std::string path = procfs_.cgroup(pid, tid);
  // A process that is ending shows as being in the root of every version 1 hierarchy.
  const bool ending = path == "/" && path_in(process.cgroup) != "/" && !process.kernel_thread &&
                      !procfs_.has_memory(pid, tid);
  const bool seen_itself =
      std::exchange(process.cgroup_read_at, question.time) != 0 && process.cgroup;
  if (!path.empty() && !ending) {
    process.cgroup_certain_at = question.time;
    if (path != path_in(process.cgroup))
      process.cgroup = std::make_shared<std::string>(std::move(path));
  } else if (const auto parent = process.parent.lock(); parent && !seen_itself) {
    process.cgroup = cgroup_of(*parent, parent->record.pid, question);
  }
}

}  // namespace oprof
