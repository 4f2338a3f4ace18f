// What the TaskTable knows of a process and of a thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/binaries/address_space.h"
#include "libop/model/slice.h"

namespace oprof {

struct ExitStack;

// Shared, as each new process takes its parent's. Null if it is not known.
using CgroupPath = std::shared_ptr<const std::string>;
inline std::string_view path_in(const CgroupPath& cgroup) {
  return cgroup ? *cgroup : std::string_view();
}

// Who a thread was at some moment. A sample that has to wait keeps it.
struct TaskIdentity {
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  WallTime process_start = 0;
  std::string comm;
  CgroupPath cgroup;

  // The slice builder's memory of where this is in the open slice.
  std::uint64_t slice = 0;
  ImageId application = 0;
  TaskId task = 0;
  // The same for the trace.
  std::uint64_t trace_task = 0;
  bool is_introduced = false;
};

struct TrackedProcess {
  Process record;
  AddressSpace space;
  std::weak_ptr<TrackedProcess> parent;
  CgroupPath cgroup;
  std::uint32_t live_threads = 0;
  Nanoseconds program_since = 0;  // Its fork or its last exec, if we saw one.
  bool kernel_thread = false;
  bool reported = true;        // False for the idle task, and until /proc has shown it.
  bool changed = false;        // Its record is due in the next slice.
  bool ran = false;            // Its CPU time is worth reading again.
  bool stirred = false;        // TaskTableConfig::on_stirred has been told, and has yet to act.
  bool awaits_exec = false;    // A command that is still its launcher.
  bool borrowed_code = false;  // It has forked, and not yet called exec.
  bool lost_its_pid = false;   // /proc showed another process under it.
  // From its ended threads' accounts.
  Nanoseconds accounted_cpu_time = -1;
  int accounted_status = -1;
  Nanoseconds accounts_doubt = 0;
  std::int64_t accounts_due = 0;
  std::uint64_t epoch = 0;  // Behind the survey's if records about it may have been lost.
  // When /proc was last asked.
  Nanoseconds adopted_at = 0;
  Nanoseconds cgroup_read_at = 0;
  Nanoseconds cgroup_certain_at = 0;  // When it last gave an answer.
  Nanoseconds maps_read_at = 0;
  std::uint64_t sought_address = 0;  // What they were read for.
};
using ProcessPointer = std::shared_ptr<TrackedProcess>;

struct TrackedThread {
  std::shared_ptr<TrackedProcess> process;
  std::uint32_t tid = 0;
  bool live = false;
  bool has_exited = false;  // By its record. /proc lists it for a little longer.
  Nanoseconds first_seen = 0;
  Nanoseconds last_seen = 0;
  Nanoseconds listed_at = -1;  // In /proc.
  std::string comm;            // Empty if it is not known.
  std::shared_ptr<TaskIdentity> identity;
  std::shared_ptr<const ExitStack> exit_stack;  // Once a sample has needed it.

  [[nodiscard]] std::string name() const {
    if (!comm.empty()) return comm;
    return process->record.name.empty() ? "[unknown]" : process->record.name;
  }
  void rename(std::string_view name) {
    comm = name;
    identity.reset();
  }
  const std::shared_ptr<TaskIdentity>& identity_in(const CgroupPath& cgroup) {
    if (!identity || identity->cgroup != cgroup) {
      identity = std::make_shared<TaskIdentity>(
          TaskIdentity{process->record.pid, tid, process->record.start, name(), cgroup});
    }
    return identity;
  }
};

}  // namespace oprof
