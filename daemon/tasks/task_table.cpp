// The part of TaskTable that follows records.
#include "daemon/tasks/task_table.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace oprof {
namespace {

constexpr Nanoseconds kLifeInAStorm = 5 * kMillisecond;

// Where no time is stored, reports go by the samples, which err to neither side.
Nanoseconds unless_doubtful(Nanoseconds cpu_time, Nanoseconds doubt) {
  return 10 * doubt <= cpu_time ? cpu_time : -1;
}

Nanoseconds final_cpu_time(const TrackedProcess& process) {
  if (process.accounted_cpu_time < 0 || process.accounts_due > 0) return -1;
  // An old process's early threads ended unseen, but a reading of its clock includes them.
  return unless_doubtful(std::max(process.record.cpu_time, process.accounted_cpu_time),
                         process.accounts_doubt);
}

TrackedThread stand_in(std::string comm) {
  auto process = std::make_shared<TrackedProcess>();
  process->kernel_thread = true;
  process->reported = false;
  TrackedThread thread{.process = std::move(process), .comm = std::move(comm)};
  thread.identity = std::make_shared<TaskIdentity>(TaskIdentity{.comm = thread.comm});
  return thread;
}

}  // namespace

TaskTable::TaskTable(TaskTableConfig config)
    : config_(std::move(config)),
      idle_(stand_in(config_.pid_zero_is_idle ? "swapper" : "[other namespace]")),
      reaped_(stand_in("[exited]")) {
  if (!config_.procfs) return;
  cgroups_.emplace(*config_.procfs, config_.last_cgroup_move);
  reader_.emplace(*config_.procfs, config_.patience);
}

WallTime TaskTable::wall(Nanoseconds time) const {
  return round_down(time + clock_offset_, kMicrosecond);
}

void TaskTable::mark_changed(const ProcessPointer& process) {
  if (process->reported && !std::exchange(process->changed, true)) changed_.push_back(process);
}

TaskTable::ProcessPointer TaskTable::add_process(std::uint32_t pid, WallTime start) {
  auto process = std::make_shared<TrackedProcess>();
  process->record.pid = pid;
  process->record.start = start;
  process->epoch = epoch_;
  processes_[pid] = process;
  return process;
}

TaskTable::ProcessPointer TaskTable::find_process(std::uint32_t pid, Nanoseconds time) {
  if (const auto known = processes_.find(pid); known != processes_.end()) return known->second;
  if (config_.root_pid != 0 || pid == 0 || pid == kNoTask) return nullptr;
  if (ProcessPointer adopted = config_.procfs ? adopt(pid, time) : nullptr) return adopted;

  // All that we will learn of it is in the records to come.
  ProcessPointer process = add_process(pid, wall(time));
  process->kernel_thread = !config_.procfs;
  process->reported = !config_.procfs;
  add_thread(process, pid, time, /*live=*/!config_.procfs);
  mark_changed(process);
  return process;
}

TrackedThread& TaskTable::add_thread(const ProcessPointer& process, std::uint32_t tid,
                                     Nanoseconds time, bool live) {
  if (live) {
    ++process->live_threads;
  } else {
    departures_.push_back({time, tid});
  }
  TrackedThread& thread = threads_[tid];
  if (thread.process) {
    end_thread(thread, time);
    // No departure will lead to the process of a reused id again.
    if (thread.process != process && thread.process->live_threads == 0) {
      thread.process->space = {};
      const auto entry = processes_.find(thread.process->record.pid);
      if (entry != processes_.end() && entry->second == thread.process) processes_.erase(entry);
    }
  }
  thread = {.process = process, .tid = tid, .live = live, .first_seen = time, .last_seen = time};
  return thread;
}

TrackedThread& TaskTable::thread_in(const ProcessPointer& process, std::uint32_t tid,
                                    Nanoseconds time) {
  const auto known = threads_.find(tid);
  if (known != threads_.end() && known->second.process == process) return known->second;
  // It may be past its exit record, so the process must not wait for one.
  return add_thread(process, tid, time, /*live=*/false);
}

void TaskTable::end_thread(TrackedThread& thread, Nanoseconds time) {
  if (!std::exchange(thread.live, false)) return;
  thread.last_seen = time;
  departures_.push_back({time, thread.tid});
  TrackedProcess& process = *thread.process;
  if (--process.live_threads != 0) return;
  process.record.end = std::max(wall(time), process.record.start + kMicrosecond);
  mark_changed(thread.process);
  if (process.reported) config_.program_ended(process.record.pid);
}

void TaskTable::end_threads_of(const TrackedProcess& process, Nanoseconds time) {
  for (auto& [tid, thread] : threads_) {
    if (process.live_threads == 0) return;
    if (thread.process.get() == &process) end_thread(thread, time);
  }
}

void TaskTable::on_fork(const LifeRecord& fork, Nanoseconds time, bool copies_parent) {
  if (fork.pid == 0 || fork.pid == kNoTask) return;
  if (copies_parent && start_as_record(fork, time)) return;
  if (fork.pid == fork.tid) return start_process(fork, time, copies_parent);
  const ProcessPointer process = find_process(fork.pid, time);
  if (!process) return;
  // In a record that only announces a thread, the parent may be of another process.
  const std::uint32_t creator = fork.parent_pid == fork.pid ? fork.parent_tid : fork.pid;
  std::string comm = name_of(thread_in(process, creator, time));
  add_thread(process, fork.tid, time, /*live=*/true).comm = std::move(comm);
}

bool TaskTable::start_as_record(const LifeRecord& fork, Nanoseconds time) {
  BriefLives::Life* life = brief_lives_.find(fork.tid, time);
  if (life == nullptr || !life->is_past_its_samples(time)) return false;
  const auto parent = processes_.find(fork.parent_pid);
  if (parent == processes_.end() || threads_.contains(fork.pid)) return false;
  life->record = brief_.size();
  const Process& parents = parent->second->record;
  brief_.push_back({.pid = fork.pid,
                    .start = wall(time),
                    .parent_pid = fork.parent_pid,
                    .name = parents.name,
                    .command_line = life->execs ? std::string() : parents.command_line});
  return true;
}

// Null for a process that has to be followed further.
Process* TaskTable::reduce_to_record(std::uint32_t pid, Nanoseconds time) {
  BriefLives::Life* life = brief_lives_.find(pid, time);
  if (life == nullptr || !life->is_past_its_samples(time)) return nullptr;
  if (life->record) return &brief_[*life->record];
  const auto known = processes_.find(pid);
  if (known == processes_.end()) return nullptr;
  TrackedProcess& process = *known->second;
  // A sample from within an exec waits for the program to be mapped.
  const bool in_exec = process.space.empty() && process.live_threads != 0;
  if (in_exec || process.record.start != wall(life->begin)) return nullptr;

  life->record = brief_.size();
  brief_.push_back(std::move(process.record));
  process.live_threads = 0;
  config_.program_ended(pid);
  const auto changed = std::find(changed_.rbegin(), changed_.rend(), known->second);
  if (changed != changed_.rend()) changed_.erase(std::next(changed).base());
  threads_.erase(pid);
  processes_.erase(known);
  return &brief_.back();
}

void TaskTable::start_process(const LifeRecord& fork, Nanoseconds time, bool copies_parent) {
  WallTime start = wall(time);
  const ProcessPointer parent = copies_parent ? find_process(fork.parent_pid, time) : nullptr;
  if (const auto known = processes_.find(fork.pid); known != processes_.end()) {
    const ProcessPointer earlier = known->second;
    if (earlier->adopted_at > time) {
      // /proc showed us this very process ahead of its records, which now tell its whole story.
      if (!parent) return;
      start = earlier->record.start;
      earlier->reported = false;
    }
    end_threads_of(*earlier, time);
    processes_.erase(fork.pid);
    threads_.erase(fork.pid);
  }
  if (!parent && config_.root_pid != 0) return;

  const ProcessPointer child = add_process(fork.pid, start);
  child->record.parent_pid = fork.parent_pid;
  child->kernel_thread = !config_.procfs;
  const BriefLives::Life* life = brief_lives_.find(fork.pid, time);
  child->known_to_be_gone = life != nullptr;
  std::string comm;
  if (parent) {
    comm = name_of(thread_in(parent, fork.parent_tid, time));
    child->record.name = parent->record.name;
    if (life == nullptr || !life->execs) child->record.command_line = parent->record.command_line;
    child->space = parent->space;
    child->parent = parent;
    child->cgroup = parent->cgroup;
    child->kernel_thread = parent->kernel_thread;
    child->borrowed_code = true;
    child->epoch = parent->epoch;
  }
  if (time < uncertain_until_) child->epoch = 0;
  add_thread(child, fork.tid, time, /*live=*/true).comm = std::move(comm);
  mark_changed(child);
}

void TaskTable::on_exit(const LifeRecord& exit, Nanoseconds time, std::uint32_t cpu) {
  last_exit_by_cpu_[cpu] = {time, exit.tid};
  if (Process* brief = reduce_to_record(exit.tid, time)) {
    brief->end = std::max(wall(time), brief->start + kMicrosecond);
    return;
  }
  const auto known = threads_.find(exit.tid);
  if (known != threads_.end() && known->second.process->record.pid == exit.pid) {
    ++known->second.process->accounts_due;
    end_thread(known->second, time);
  }
}

void TaskTable::on_comm(const CommRecord& comm, Nanoseconds time) {
  if (Process* brief = reduce_to_record(comm.pid, time)) {
    if (!comm.exec) return;
    brief->name = comm.name;
    brief->command_line.clear();
    ++exec_count_;
    return;
  }
  const ProcessPointer process = find_process(comm.pid, time);
  if (!process) return;
  if (comm.exec) exec(process, comm.name, time);
  TrackedThread& thread = thread_in(process, comm.tid, time);
  thread.comm = comm.name;
  thread.identity.reset();
  const bool first_name = process->record.name.empty() || process->kernel_thread;
  if (comm.tid == comm.pid && first_name) {
    process->record.name = comm.name;
    mark_changed(process);
  }
}

void TaskTable::exec(const ProcessPointer& process, std::string_view name, Nanoseconds time) {
  // Whichever thread called exec now has the first one's id, and its own gets no exit record.
  const std::uint32_t pid = process->record.pid;
  if (!thread_in(process, pid, time).live || process->live_threads > 1) {
    for (auto& [tid, thread] : threads_) {
      if (thread.process != process || !std::exchange(thread.live, false)) continue;
      departures_.push_back({time, tid});
    }
    process->live_threads = 0;
    process->record.end = 0;
    add_thread(process, pid, time, /*live=*/true);
  }
  config_.program_ended(pid);
  if (std::exchange(process->awaits_exec, false)) process->record.start = wall(time);
  ++process->execs;
  process->space = {};
  process->reported = true;
  process->kernel_thread = false;
  process->borrowed_code = false;
  process->cgroup_read_at = 0;
  process->epoch = time < uncertain_until_ ? 0 : epoch_;
  process->record.name = name;
  process->record.command_line.clear();
  mark_changed(process);
  ++exec_count_;
  if (command_lines_ && config_.procfs && !process->known_to_be_gone) {
    unread_command_lines_.emplace_back(process, time);
  }
}

const TrackedProcess* TaskTable::on_mmap(const MapRecord& map) {
  if (reduce_to_record(map.pid, map.time) != nullptr) return nullptr;
  const ProcessPointer process = map.executable ? find_process(map.pid, map.time) : nullptr;
  if (!process || process->awaits_exec) return nullptr;
  const bool first = process->space.empty();
  process->kernel_thread = false;
  process->space.map(config_.notice_mapping(map));
  return first ? process.get() : nullptr;
}

void TaskTable::on_account(const ThreadAccount& account) {
  const bool corrects = account.kind == ThreadAccount::Kind::kCorrection;
  constexpr Nanoseconds kAfterAll = std::numeric_limits<Nanoseconds>::max();
  if (Process* brief = corrects ? nullptr : reduce_to_record(account.tid, kAfterAll)) {
    brief->cpu_time = unless_doubtful(account.cpu_time, account.doubt);
    return;
  }
  const auto known = threads_.find(account.tid);
  if (known == threads_.end()) return;
  TrackedProcess& process = *known->second.process;
  if (corrects && process.accounts_doubt <= 0) return;  // The id has been used again.
  process.accounted_cpu_time =
      std::max<Nanoseconds>(process.accounted_cpu_time, 0) + account.cpu_time;
  process.accounts_doubt += account.doubt;
  if (!corrects) --process.accounts_due;
  if (process.record.end != 0) mark_changed(known->second.process);
}

void TaskTable::on_overflow(Nanoseconds until) {
  ++epoch_;
  uncertain_until_ = until;
  survey_due_ = true;
}

void TaskTable::on_pause() {
  on_overflow(0);
  for (const auto& [pid, process] : processes_) process->space = {};
}

TrackedThread* TaskTable::locate_reaped(std::uint32_t pid, std::uint32_t cpu, Nanoseconds time) {
  const auto exit = last_exit_by_cpu_.find(cpu);
  if (exit != last_exit_by_cpu_.end() && time - exit->second.time < kLongestAfterlife) {
    const auto known = threads_.find(exit->second.tid);
    if (known != threads_.end() && (pid == kNoTask || pid == known->second.process->record.pid)) {
      return &known->second;
    }
  }
  if (pid != kNoTask) return locate(pid, pid, cpu, time);
  return config_.root_pid == 0 ? &reaped_ : nullptr;
}

TrackedThread* TaskTable::locate(std::uint32_t pid, std::uint32_t tid, std::uint32_t cpu,
                                 Nanoseconds time) {
  if (pid == kNoTask || tid == kNoTask) return locate_reaped(pid, cpu, time);
  if (pid == 0) return config_.root_pid == 0 ? &idle_ : nullptr;

  const auto known = threads_.find(tid);
  TrackedThread* thread = known == threads_.end() ? nullptr : &known->second;
  if (thread == nullptr || thread->process->record.pid != pid || thread->process->epoch != epoch_) {
    ProcessPointer process = find_process(pid, time);
    if (process && process->epoch != epoch_) {
      recover(process, time);
      process = find_process(pid, time);
    }
    if (!process) return nullptr;
    thread = &thread_in(process, tid, time);
  }
  if (thread->process->awaits_exec) return nullptr;
  thread->last_seen = std::max(thread->last_seen, time);
  thread->process->ran = true;
  return thread;
}

const std::shared_ptr<TaskIdentity>& TaskTable::identify(TrackedThread& thread, Nanoseconds time,
                                                         std::uint64_t cgroup_id) {
  if (&thread == &idle_ || &thread == &reaped_) return thread.identity;
  const TrackedProcess& process = *thread.process;
  const CgroupPath& cgroup =
      cgroups_ ? cgroups_->find(thread, time, clock_offset_, cgroup_id) : process.cgroup;
  if (!thread.identity || thread.identity->cgroup != cgroup) {
    thread.identity = std::make_shared<TaskIdentity>(TaskIdentity{
        process.record.pid, thread.tid, process.record.start, name_of(thread), cgroup});
  }
  return thread.identity;
}

void TaskTable::begin_batch(const RecordBatch& batch) {
  if (reader_) {
    reader_->collect();
    reader_->renew_patience();
  }
  brief_lives_.find_in(batch);
  forget_departed(tidied_at_);
}

void TaskTable::tidy(Nanoseconds now, TaskOutlook outlook) {
  tidied_at_ = now;
  read_command_lines(now, outlook.exec_storm ? kLifeInAStorm : 0);
  if (survey_due_ && now - surveyed_at_ > kSecond) survey(now);
  if (!outlook.more_coming) forget_departed(now);
}

void TaskTable::forget_departed(Nanoseconds now) {
  while (!departures_.empty() && now - departures_.front().time > linger_) {
    const std::uint32_t tid = departures_.front().tid;
    departures_.pop_front();
    const auto known = threads_.find(tid);
    if (known == threads_.end() || known->second.live) continue;
    if (now - known->second.last_seen <= linger_) {
      departures_.push_back({now, tid});
      continue;
    }
    const ProcessPointer process = std::move(known->second.process);
    threads_.erase(known);
    if (process->live_threads != 0) continue;
    process->space = {};  // Its files keep their mounts busy.
    const auto entry = processes_.find(process->record.pid);
    if (entry != processes_.end() && entry->second == process) processes_.erase(entry);
  }
}

std::vector<Process> TaskTable::take_processes(bool everyone, bool exact) {
  if (everyone || exact) {
    for (const auto& [pid, process] : processes_) {
      if (process->live_threads == 0) continue;
      const bool ran = std::exchange(process->ran, false) || process->changed;
      if (ran || everyone) mark_changed(process);
      if (!config_.procfs || !process->changed) continue;
      process->record.cpu_time = std::max(process->record.cpu_time, process_cpu_time(pid));
    }
  }
  std::vector<Process> records = std::exchange(brief_, {});
  brief_lives_.forget_all();
  records.reserve(records.size() + changed_.size());
  for (const ProcessPointer& process : std::exchange(changed_, {})) {
    process->changed = false;
    if (!process->reported || process->awaits_exec) continue;
    Process& record = records.emplace_back(process->record);
    if (record.end != 0) record.cpu_time = final_cpu_time(*process);
  }
  return records;
}

}  // namespace oprof
