#include "daemon/tasks/task_table.h"

#include <algorithm>

namespace oprof {
namespace {

// Where no time is stored, reports go by the samples, which err to neither side.
Nanoseconds final_cpu_time(const TrackedProcess& process) {
  if (process.accounted_cpu_time < 0 || process.accounts_due > 0) return -1;
  // An old process's early threads ended unseen, but a reading of its clock includes them.
  const Nanoseconds cpu_time = std::max(process.record.cpu_time, process.accounted_cpu_time);
  return 10 * process.accounts_doubt <= cpu_time ? cpu_time : -1;
}

}  // namespace

WallTime TaskTable::wall(Nanoseconds time) const {
  return round_down(time + clock_offset_, kMicrosecond);
}

ProcessPointer TaskTable::process(std::uint32_t pid) const {
  const auto known = processes_.find(pid);
  return known == processes_.end() ? nullptr : known->second;
}

TrackedThread* TaskTable::thread(std::uint32_t tid) {
  const auto known = threads_.find(tid);
  return known == threads_.end() ? nullptr : &known->second;
}

ProcessPointer TaskTable::add_process(std::uint32_t pid, Nanoseconds time) {
  remove_process(pid, time);
  auto process = std::make_shared<TrackedProcess>();
  process->record.pid = pid;
  process->record.start = wall(time);
  process->kernel_thread = !config_.reader;  // Until it maps something.
  processes_[pid] = process;
  add_thread(process, pid, time);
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
    if (thread.process != process) forget_if_ended(thread.process);
  }
  thread = {.process = process, .tid = tid, .live = live, .first_seen = time, .last_seen = time};
  return thread;
}

TrackedThread& TaskTable::thread_in(const ProcessPointer& process, std::uint32_t tid,
                                    Nanoseconds time) {
  if (TrackedThread* known = thread(tid); known != nullptr && known->process == process) {
    return *known;
  }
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
  if (process.reported) images_.process_ended(process.record.pid);
}

void TaskTable::end_threads_of(const TrackedProcess& process, Nanoseconds time,
                               const std::function<bool(const TrackedThread&)>& is_spared) {
  for (auto& [tid, thread] : threads_) {
    if (process.live_threads == 0) return;
    if (thread.process.get() != &process || (is_spared && is_spared(thread))) continue;
    end_thread(thread, time);
  }
}

void TaskTable::remove_process(std::uint32_t pid, Nanoseconds time) {
  const ProcessPointer known = process(pid);
  if (!known) return;
  end_threads_of(*known, time);
  processes_.erase(pid);
  threads_.erase(pid);
}

void TaskTable::forget_if_ended(const ProcessPointer& ended) {
  if (ended->live_threads != 0) return;
  ended->space = {};  // Its files keep their mounts busy.
  if (process(ended->record.pid) == ended) processes_.erase(ended->record.pid);
}

void TaskTable::forget_ended(Nanoseconds now) {
  // Each holds about 1 KiB, and 128 CPUs can end 100,000 processes in a second.
  constexpr std::size_t kMostLingering = 1 << 15;
  while (!departures_.empty()) {
    const Nanoseconds before = now - (departures_.size() > kMostLingering ? kSecond / 4 : kSecond);
    if (departures_.front().time >= before) return;
    const std::uint32_t tid = departures_.front().tid;
    departures_.pop_front();
    const auto known = threads_.find(tid);
    if (known == threads_.end() || known->second.live) continue;
    if (known->second.last_seen >= before) {
      departures_.push_back({known->second.last_seen, tid});
    } else {
      forget_if_ended(known->second.process);
      threads_.erase(known);
    }
  }
}

void TaskTable::end_program(TrackedProcess& process) {
  images_.process_ended(process.record.pid);
  process.space = {};
}

void TaskTable::forget_command_lines() {
  for (const ProcessPointer& process : changed_) process->record.command_line.clear();
  for (const auto& [pid, process] : processes_) process->record.command_line.clear();
}

void TaskTable::mark_changed(const ProcessPointer& process) {
  mark_due(process);
  stir(process);
}

void TaskTable::mark_due(const ProcessPointer& process) {
  if (process->reported && !std::exchange(process->changed, true)) changed_.push_back(process);
}

std::vector<Process> TaskTable::take_processes(bool everyone, bool exact) {
  if (everyone || exact) {
    for (const auto& [pid, process] : processes_) {
      if (process->live_threads == 0) continue;
      const bool ran = std::exchange(process->ran, false) || process->changed;
      if (ran || everyone) mark_due(process);
      if (!config_.reader || !process->changed) continue;
      process->record.cpu_time = std::max(process->record.cpu_time, config_.reader->cpu_time(pid));
    }
  }
  std::vector<Process> records;
  records.reserve(changed_.size());
  for (const ProcessPointer& process : std::exchange(changed_, {})) {
    process->changed = false;
    if (!process->reported || process->awaits_exec) continue;
    Process& record = records.emplace_back(process->record);
    if (record.end == 0) continue;
    record.cpu_time = final_cpu_time(*process);
    if (record.wait_status < 0 && process->accounts_due <= 0) {
      record.wait_status = process->accounted_status;
    }
  }
  return records;
}

}  // namespace oprof
