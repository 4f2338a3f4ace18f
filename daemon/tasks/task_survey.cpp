// The part of TaskTable that asks /proc. That shows the present, while the records being followed
// are a little older, so it is asked only for what no record can tell.
#include <algorithm>
#include <map>
#include <utility>

#include "daemon/rings/clock.h"
#include "daemon/tasks/task_table.h"

namespace oprof {
namespace {

constexpr Nanoseconds kStartTimeStep = 10 * kMillisecond;  // What /proc knows it to.
constexpr Nanoseconds kLongestExec = kSecond;

}  // namespace

WallTime TaskTable::start_of(const ProcessStat& status) const {
  return round_down(wall_now() - time_since_boot(), kStartTimeStep) + status.start_since_boot;
}

void TaskTable::set_command_lines(bool wanted) {
  if (std::exchange(command_lines_, wanted) == wanted) return;
  unread_command_lines_.clear();
  for (Process& process : brief_) process.command_line.clear();
  for (const ProcessPointer& process : changed_) process->record.command_line.clear();
  for (const auto& [pid, process] : processes_) {
    process->record.command_line.clear();
    if (wanted && config_.procfs) unread_command_lines_.emplace_back(process, 0);
  }
}

const std::string& TaskTable::name_of(TrackedThread& thread) {
  const Process& process = thread.process->record;
  if (thread.comm.empty() && config_.procfs) {
    thread.comm = config_.procfs->comm(process.pid, thread.tid);
  }
  if (thread.comm.empty()) thread.comm = process.name.empty() ? "[unknown]" : process.name;
  return thread.comm;
}

// Gives a thread that is alive, or 0.
std::uint32_t TaskTable::adopt_threads(const ProcessPointer& process, const ProcessStat& status,
                                       Nanoseconds time) {
  const std::uint32_t pid = process->record.pid;
  std::uint32_t witness = 0;
  for (const std::uint32_t tid :
       status.threads > 1 ? config_.procfs->threads(pid) : std::vector<std::uint32_t>{pid}) {
    if (tid == pid && status.zombie) continue;
    TrackedThread& thread = add_thread(process, tid, time, /*live=*/true);
    if (tid == pid) thread.comm = status.comm;
    if (tid == pid || witness == 0) witness = tid;
  }
  return witness;
}

void TaskTable::read_program(const ProcessPointer& process, const ProcessStat& status,
                             Nanoseconds time) {
  const std::uint32_t pid = process->record.pid;
  const std::uint32_t witness = adopt_threads(process, status, time);
  process->kernel_thread = status.kernel_thread;
  if (const auto first = threads_.find(pid); status.zombie && first != threads_.end()) {
    end_thread(first->second, time);
  }
  if (witness == 0 || process->awaits_exec) return;
  process->record.end = 0;
  mark_changed(process);
  if (status.kernel_thread) return;
  ask_about(process, witness, {.maps = true, .command_line = command_lines_},
            [this, process](const ProcessMemory& memory) {
              if (memory.maps.empty() || process->live_threads == 0) return;
              AddressSpace space;
              for (const MapRecord& map : memory.maps) space.map(config_.notice_mapping(map));
              process->space = std::move(space);
              process->borrowed_code = false;
              if (command_lines_) process->record.command_line = memory.command_line;
              mark_changed(process);
            });
  reader_->collect();
}

// A late answer is not used if the process has called exec since.
bool TaskTable::ask_about(const ProcessPointer& process, std::uint32_t tid, MemoryParts parts,
                          ProcessReader::Use use) {
  return reader_->ask(
      process->record.pid, tid, parts,
      [process, execs = process->execs, use = std::move(use)](const ProcessMemory& memory) {
        if (process->execs == execs) use(memory);
      });
}

TaskTable::ProcessPointer TaskTable::adopt(std::uint32_t pid, Nanoseconds time) {
  const std::optional<ProcessStat> status = config_.procfs->status(pid);
  if (!status || (status->zombie && status->threads <= 1)) return nullptr;
  ProcessPointer process = add_process(pid, start_of(*status));
  process->record.parent_pid = status->parent_pid;
  process->record.name = status->comm;
  process->awaits_exec = pid == config_.root_pid && std::exchange(config_.root_awaits_exec, false);
  read_program(process, *status, time);
  process->adopted_at = record_clock_now();
  if (process->live_threads == 0) thread_in(process, pid, time);
  return process;
}

void TaskTable::recover(const ProcessPointer& process, Nanoseconds time) {
  process->epoch = epoch_;
  if (!config_.procfs) return;
  const std::uint32_t pid = process->record.pid;
  const std::optional<ProcessStat> status = config_.procfs->status(pid);
  // A young child may have called exec unseen. Better no names than its parent's.
  if (process->borrowed_code && !process->kernel_thread) process->space = {};
  if (!status) return;
  if (status->zombie && status->threads <= 1) return end_threads_of(*process, tidied_at_);
  // The kernel's start time is the earlier, unless the pid has been used again or the clock set.
  if (start_of(*status) > process->record.start + 5 * kStartTimeStep) {
    end_threads_of(*process, tidied_at_);
    if (config_.root_pid != 0 && !processes_.contains(status->parent_pid)) {
      processes_.erase(pid);
    } else {
      adopt(pid, time);
    }
    return;
  }
  // An exec that we missed shows only in the name.
  const auto first = threads_.find(pid);
  if (first != threads_.end() && first->second.comm != status->comm) {
    process->awaits_exec = false;
    process->record.name = status->comm;
  }
  read_program(process, *status, time);
}

void TaskTable::seek_mapping(TrackedThread& thread, std::uint64_t address, Nanoseconds time) {
  TrackedProcess& process = *thread.process;
  if (!config_.procfs || !thread.live || time - process.maps_read_at < kSecond) return;
  process.maps_read_at = time;
  ask_about(thread.process, thread.tid, {.maps = true},
            [this, &process, address](const ProcessMemory& memory) {
              for (const MapRecord& map : memory.maps) {
                if (address - map.start < map.length)
                  process.space.map(config_.notice_mapping(map));
              }
            });
  reader_->collect();
}

// The kernel announces an exec before it has put the arguments in place, so one may be asked again.
void TaskTable::read_command_lines(Nanoseconds now, Nanoseconds least_age) {
  if (!reader_) return;
  for (const auto& unread : std::exchange(unread_command_lines_, {})) {
    const ProcessPointer& process = unread.first;
    if (process->live_threads == 0 || !process->record.command_line.empty()) continue;
    const auto use = [this, unread, now](const ProcessMemory& memory) {
      if (!command_lines_) return;
      if (!memory.command_line.empty()) {
        unread.first->record.command_line = memory.command_line;
        mark_changed(unread.first);
      } else if (now - unread.second <= kLongestExec) {
        unread_command_lines_.push_back(unread);
      }
    };
    const bool too_young = least_age != 0 && now - unread.second < least_age;
    if (too_young || !ask_about(process, process->record.pid, {.command_line = true}, use)) {
      unread_command_lines_.push_back(unread);
    }
  }
  reader_->collect();
}

std::vector<pid_t> TaskTable::target_processes() const {
  if (!config_.procfs) return {};
  const std::vector<std::uint32_t> all = config_.procfs->processes();
  if (config_.root_pid == 0) return {all.begin(), all.end()};
  if (config_.root_awaits_exec) return {static_cast<pid_t>(config_.root_pid)};

  // An orphan has a new parent, but is still one of ours.
  std::vector<pid_t> members;
  std::multimap<std::uint32_t, std::uint32_t> children;
  for (const std::uint32_t pid : all) {
    const auto known = processes_.find(pid);
    if (known != processes_.end() ? known->second->live_threads != 0
                                  : pid == config_.root_pid && surveyed_at_ == 0) {
      members.push_back(static_cast<pid_t>(pid));
    } else if (const auto status = config_.procfs->status(pid)) {
      children.emplace(status->parent_pid, pid);
    }
  }
  for (std::size_t next = 0; next < members.size(); ++next) {
    const auto [first, last] = children.equal_range(static_cast<std::uint32_t>(members[next]));
    for (auto child = first; child != last; ++child) {
      members.push_back(static_cast<pid_t>(child->second));
    }
  }
  std::sort(members.begin(), members.end());
  return members;
}

std::vector<pid_t> TaskTable::target_threads() const {
  std::vector<pid_t> all;
  for (const pid_t pid : target_processes()) {
    const std::vector<std::uint32_t> own = config_.procfs->threads(static_cast<std::uint32_t>(pid));
    all.insert(all.end(), own.begin(), own.end());
  }
  std::sort(all.begin(), all.end());
  return all;
}

void TaskTable::survey(Nanoseconds now) {
  if (!config_.procfs) return;
  const std::vector<pid_t> present = target_processes();
  survey_due_ = false;
  surveyed_at_ = now;
  for (auto& [tid, thread] : threads_) {
    if (thread.live && !config_.procfs->has_thread(thread.process->record.pid, tid)) {
      end_thread(thread, tidied_at_);
    }
  }
  for (const pid_t pid : present) {
    const auto known = processes_.find(static_cast<std::uint32_t>(pid));
    if (known == processes_.end()) {
      adopt(static_cast<std::uint32_t>(pid), now);
    } else if (const ProcessPointer process = known->second; process->epoch != epoch_) {
      recover(process, now);
    }
  }
}

}  // namespace oprof
