#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "daemon/tasks/cgroup_names.h"
#include "daemon/tasks/procfs.h"
#include "daemon/tasks/tracked_task.h"

namespace oprof {

// Finds a sample's cgroup: by the id in it, else from /proc or from a parent.
class CgroupFinder {
 public:
  // `last_move` gives when any task last changed its cgroup. It is empty if that is not known.
  CgroupFinder(Procfs procfs, std::function<Nanoseconds()> last_move)
      : procfs_(std::move(procfs)), last_move_(std::move(last_move)) {}

  // `clock_offset` leads from `time` to the wall-clock time.
  const CgroupPath& find(const TrackedThread& thread, Nanoseconds time, WallTime clock_offset,
                         std::uint64_t cgroup_id);
  [[nodiscard]] bool can_name_ids() const { return names_.usable(); }

 private:
  struct Question {
    Nanoseconds time = 0;
    WallTime clock_offset = 0;
    Nanoseconds last_move = 0;
    bool in_unified_root = false;  // By the sample's id, on a host with other hierarchies too.
  };

  const CgroupPath& cgroup_of(TrackedProcess& process, std::uint32_t tid, const Question& question);
  bool inherit(TrackedProcess& process, const Question& question);
  void read(TrackedProcess& process, std::uint32_t tid, const Question& question);

  Procfs procfs_;
  std::function<Nanoseconds()> last_move_;
  CgroupNames names_;
};

}  // namespace oprof
