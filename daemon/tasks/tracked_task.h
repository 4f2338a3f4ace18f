// What the TaskTable knows of a process and of a thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "daemon/binaries/address_space.h"
#include "daemon/tasks/cgroup_names.h"
#include "libop/model/slice.h"

namespace oprof {

struct ExitStack;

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
};

struct TrackedProcess {
  Process record;
  AddressSpace space;
  std::weak_ptr<TrackedProcess> parent;
  CgroupPath cgroup;
  std::uint32_t live_threads = 0;
  std::uint32_t execs = 0;  // An answer from /proc about an earlier program is stale.
  bool kernel_thread = false;
  bool reported = true;           // False for stand-ins, such as the idle task.
  bool changed = false;           // Its record is due in the next slice.
  bool ran = false;               // Its CPU time is worth reading again.
  bool awaits_exec = false;       // A command that is still its launcher.
  bool borrowed_code = false;     // It has forked, and not yet called exec.
  bool known_to_be_gone = false;  // Ahead of its exit record.
  // The sums of its ended threads' accounts.
  Nanoseconds accounted_cpu_time = -1;
  Nanoseconds accounts_doubt = 0;
  std::int64_t accounts_due = 0;
  std::uint64_t epoch = 0;  // Behind the table's if records about it may have been lost.
  // When /proc was last asked.
  Nanoseconds adopted_at = 0;
  Nanoseconds cgroup_read_at = 0;
  Nanoseconds cgroup_certain_at = 0;  // When it last gave an answer.
  Nanoseconds maps_read_at = 0;
};

struct TrackedThread {
  std::shared_ptr<TrackedProcess> process;
  std::uint32_t tid = 0;
  bool live = false;
  Nanoseconds first_seen = 0;
  Nanoseconds last_seen = 0;
  std::string comm;  // Empty until it is needed, for a thread older than we are.
  std::shared_ptr<TaskIdentity> identity;
  std::shared_ptr<const ExitStack> exit_stack;  // Once a sample has needed it.
};

}  // namespace oprof
