#include "daemon/tasks/task_follower.h"

#include <algorithm>
#include <utility>

namespace oprof {
namespace {

// A task that has been reaped has no ids, but runs on for some microseconds.
constexpr Nanoseconds kLongestAfterlife = 50 * kMillisecond;

TrackedThread stand_in(std::string comm) {
  auto process = std::make_shared<TrackedProcess>();
  process->kernel_thread = true;
  process->reported = false;
  return {.process = std::move(process), .comm = std::move(comm)};
}

}  // namespace

TaskFollower::TaskFollower(TaskTable& tasks, TaskSurvey& survey)
    : tasks_(tasks),
      survey_(survey),
      idle_(stand_in(tasks.config().pid_zero_is_idle ? "swapper" : "[other namespace]")),
      interrupts_(stand_in("[interrupts]")),
      reaped_(stand_in("[exited]")) {}

ProcessPointer TaskFollower::find_process(std::uint32_t pid, Nanoseconds time) {
  if (ProcessPointer known = tasks_.process(pid)) return known;
  if (tasks_.config().root_pid != 0 || pid == 0 || pid == kNoTask) return nullptr;
  return survey_.adopt(pid, time);
}

void TaskFollower::on_fork(const LifeRecord& fork, Nanoseconds time, bool copies_parent) {
  if (fork.pid == 0 || fork.pid == kNoTask) return;
  if (fork.pid == fork.tid) return start_process(fork, time, copies_parent);
  const ProcessPointer process = find_process(fork.pid, time);
  if (!process) return;
  // In a record that only announces a thread, the parent may be of another process.
  const std::uint32_t creator = fork.parent_pid == fork.pid ? fork.parent_tid : fork.pid;
  std::string comm = tasks_.thread_in(process, creator, time).comm;
  tasks_.add_thread(process, fork.tid, time).comm = std::move(comm);
}

void TaskFollower::start_process(const LifeRecord& fork, Nanoseconds time, bool copies_parent) {
  WallTime start = tasks_.wall(time);
  const ProcessPointer parent = copies_parent ? find_process(fork.parent_pid, time) : nullptr;
  if (const ProcessPointer known = tasks_.process(fork.pid); known && known->adopted_at > time) {
    // /proc showed us this very process ahead of its records, which now tell its whole story.
    if (!parent) return;
    start = known->record.start;
    known->reported = false;
  }
  if (!parent && tasks_.config().root_pid != 0) return tasks_.remove_process(fork.pid, time);

  const ProcessPointer child = tasks_.add_process(fork.pid, time);
  child->record.start = start;
  child->record.parent_pid = fork.parent_pid;
  if (parent) {
    std::string comm = tasks_.thread_in(parent, fork.parent_tid, time).comm;
    tasks_.thread_in(child, fork.tid, time).comm = std::move(comm);
    child->record.name = parent->record.name;
    child->record.command_line = parent->record.command_line;
    child->space = parent->space;
    child->parent = parent;
    child->cgroup = parent->cgroup;
    child->kernel_thread = parent->kernel_thread;
    child->borrowed_code = true;
  }
  survey_.on_fork(*child, parent.get(), time);
  tasks_.mark_changed(child);
}

void TaskFollower::on_exit(const LifeRecord& exit, Nanoseconds time, std::uint32_t cpu) {
  last_exit_by_cpu_[cpu] = {time, exit.tid};
  TrackedThread* thread = tasks_.thread(exit.tid);
  if (thread == nullptr || thread->process->record.pid != exit.pid) return;
  ++thread->process->accounts_due;
  thread->has_exited = true;
  tasks_.end_thread(*thread, time);
}

void TaskFollower::on_comm(const CommRecord& comm, Nanoseconds time) {
  const ProcessPointer process = find_process(comm.pid, time);
  if (!process) return;
  if (comm.exec) exec(process, comm.name, time);
  tasks_.thread_in(process, comm.tid, time).rename(comm.name);
  const bool first_name = process->record.name.empty() || process->kernel_thread;
  if (comm.tid == comm.pid && first_name) {
    process->record.name = comm.name;
    tasks_.mark_changed(process);
  }
}

void TaskFollower::exec(const ProcessPointer& process, std::string_view name, Nanoseconds time) {
  // Whichever thread called exec now has the first one's id, and its own gets no exit record.
  const std::uint32_t pid = process->record.pid;
  if (!tasks_.thread_in(process, pid, time).live || process->live_threads > 1) {
    tasks_.add_thread(process, pid, time);
    tasks_.end_threads_of(*process, time, [&](const auto& thread) { return thread.tid == pid; });
    process->record.end = 0;
  }
  tasks_.end_program(*process);
  if (std::exchange(process->awaits_exec, false)) process->record.start = tasks_.wall(time);
  process->reported = true;
  process->kernel_thread = false;
  process->borrowed_code = false;
  process->cgroup_read_at = 0;
  process->record.name = name;
  process->record.command_line.clear();
  tasks_.mark_changed(process);
  survey_.on_exec(process, time);
  ++exec_count_;
}

const TrackedProcess* TaskFollower::on_mmap(const MapRecord& map) {
  const ProcessPointer process = map.executable ? find_process(map.pid, map.time) : nullptr;
  if (!process || process->awaits_exec) return nullptr;
  const bool first = process->space.empty();
  process->kernel_thread = false;
  tasks_.map(*process, map);
  return first ? process.get() : nullptr;
}

void TaskFollower::on_account(const ThreadAccount& account) {
  const TrackedThread* thread = tasks_.thread(account.tid);
  if (thread == nullptr) return;
  TrackedProcess& process = *thread->process;
  if (account.corrects && process.accounts_doubt <= 0) return;  // The id has been used again.
  process.accounted_cpu_time =
      std::max<Nanoseconds>(process.accounted_cpu_time, 0) + account.cpu_time;
  process.accounts_doubt += account.doubt;
  // Threads that end by themselves give 0, and may well be told of last.
  if (account.wait_status > 0 || process.accounted_status < 0) {
    process.accounted_status = account.wait_status;
  }
  if (!account.corrects) --process.accounts_due;
  if (process.record.end != 0) tasks_.mark_changed(thread->process);
}

void TaskFollower::on_command_end(int wait_status) {
  const ProcessPointer command = tasks_.process(tasks_.config().root_pid);
  if (!command) return;
  command->record.wait_status = wait_status;
  tasks_.mark_changed(command);
}

TrackedThread* TaskFollower::locate_reaped(std::uint32_t pid, std::uint32_t cpu, Nanoseconds time) {
  const auto exit = last_exit_by_cpu_.find(cpu);
  if (exit != last_exit_by_cpu_.end() && time - exit->second.time < kLongestAfterlife) {
    TrackedThread* thread = tasks_.thread(exit->second.tid);
    if (thread != nullptr && (pid == kNoTask || pid == thread->process->record.pid)) return thread;
  }
  if (pid != kNoTask) return locate(pid, pid, cpu, time);
  return tasks_.config().root_pid == 0 ? &reaped_ : nullptr;
}

TrackedThread* TaskFollower::locate(std::uint32_t pid, std::uint32_t tid, std::uint32_t cpu,
                                    Nanoseconds time) {
  if (pid == kNoTask || tid == kNoTask) return locate_reaped(pid, cpu, time);
  if (pid == 0) return tasks_.config().root_pid == 0 ? &idle_ : nullptr;

  TrackedThread* thread = tasks_.thread(tid);
  if (thread == nullptr || thread->process->record.pid != pid) {
    const ProcessPointer process = find_process(pid, time);
    if (!process) return nullptr;
    thread = &tasks_.thread_in(process, tid, time);
  }
  survey_.verify(*thread->process, time);
  if (thread->process->awaits_exec) return nullptr;
  thread->last_seen = std::max(thread->last_seen, time);
  thread->process->ran = true;
  tasks_.stir(thread->process);
  return thread;
}

}  // namespace oprof
