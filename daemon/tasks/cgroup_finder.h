#pragma once

#include <cstdint>
#include <unordered_map>

#include "daemon/tasks/open_questions.h"
#include "daemon/tasks/task_table.h"

namespace oprof {

// Finds a sample's cgroup: by the id in it, else from /proc or from a parent.
class CgroupFinder {
 public:
  CgroupFinder(const TaskTable& tasks, OpenQuestions& questions)
      : tasks_(tasks), questions_(questions) {}

  // Null while an answer is awaited: call it again then.
  const CgroupPath* find(TrackedProcess& process, std::uint32_t tid, Nanoseconds time,
                         std::uint64_t cgroup_id);
  void on_name(const ProcAnswer& answer);
  static void on_cgroup(TrackedProcess& process, const ProcAnswer& answer);

 private:
  struct Moment {
    Nanoseconds time = 0;
    Nanoseconds last_move = 0;
    bool in_unified_root = false;  // By the sample's id, on a host with other hierarchies too.
  };
  struct Name {
    CgroupPath path;
    bool is_doubtful = false;
  };

  bool update(TrackedProcess& process, std::uint32_t tid, const Moment& moment);
  bool inherit(TrackedProcess& process, TrackedProcess& parent, const Moment& moment);
  bool awaits(const ProcQuestion& question);

  const TaskTable& tasks_;
  OpenQuestions& questions_;
  std::unordered_map<std::uint64_t, Name> names_;
};

}  // namespace oprof
