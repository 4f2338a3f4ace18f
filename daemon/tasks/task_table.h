// The processes and threads that are known. TaskFollower changes them by the kernel's records, and
// TaskSurvey by what /proc says. Times are CLOCK_MONOTONIC. Use all three from one thread.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "daemon/images/registry.h"
#include "daemon/tasks/process_reader.h"
#include "daemon/tasks/tracked_task.h"

namespace oprof {

struct TaskTableConfig {
  std::shared_ptr<ProcessReader> reader;  // None for records made earlier or elsewhere.
  std::uint32_t root_pid = 0;  // Follow only this process and its descendants; 0 for all.
  bool root_awaits_exec = false;
  bool pid_zero_is_idle = true;  // In a pid namespace, it is also everyone outside.
  // When any task last changed its cgroup. Empty if that is not known.
  std::function<Nanoseconds()> last_cgroup_move;
  // For an answer, before a commit. Rounds are planned with 100 ms of each ring to spare.
  Nanoseconds patience = 40 * kMillisecond;
  // Hears of a process that changed or took a sample, and again once its `stirred` is cleared.
  std::function<void(const ProcessPointer&)> on_stirred;
};

class TaskTable {
 public:
  TaskTable(TaskTableConfig config, ImageRegistry& images)
      : config_(std::move(config)), images_(images) {}

  [[nodiscard]] const TaskTableConfig& config() const { return config_; }
  void set_clock_offset(WallTime offset) { clock_offset_ = offset; }
  [[nodiscard]] WallTime wall(Nanoseconds time) const;

  // Null if it is not known. A thread is valid until forget_ended().
  [[nodiscard]] ProcessPointer process(std::uint32_t pid) const;
  TrackedThread* thread(std::uint32_t tid);
  [[nodiscard]] const auto& processes() const { return processes_; }
  [[nodiscard]] std::size_t thread_count() const { return threads_.size(); }

  // These two replace any with the same id. The process comes with its first thread.
  ProcessPointer add_process(std::uint32_t pid, Nanoseconds time);
  TrackedThread& add_thread(const ProcessPointer& process, std::uint32_t tid, Nanoseconds time,
                            bool live = true);
  // Adds it if it is not known.
  TrackedThread& thread_in(const ProcessPointer& process, std::uint32_t tid, Nanoseconds time);
  void end_thread(TrackedThread& thread, Nanoseconds time);
  void end_threads_of(const TrackedProcess& process, Nanoseconds time,
                      const std::function<bool(const TrackedThread&)>& is_spared = {});
  // Ends it, and frees its pid at once.
  void remove_process(std::uint32_t pid, Nanoseconds time);
  // A thread still runs for a while after its exit record, and samples may come late. So it stays
  // known until it has not been seen for a second before `now`, or less in a storm of exits.
  void forget_ended(Nanoseconds now);

  void map(TrackedProcess& process, const MapRecord& map) {
    process.space.map(images_.notice(map));
  }
  void end_program(TrackedProcess& process);
  void forget_command_lines();

  // Its record is then due in the next slice.
  void mark_changed(const ProcessPointer& process);
  void stir(const ProcessPointer& process) const {
    if (!std::exchange(process->stirred, true) && config_.on_stirred) config_.on_stirred(process);
  }
  [[nodiscard]] std::size_t changed_count() const { return changed_.size(); }
  // The records that changed. `everyone` adds all that are alive; `exact` reads CPU times anew.
  std::vector<Process> take_processes(bool everyone, bool exact);

 private:
  struct Departure {
    Nanoseconds time = 0;
    std::uint32_t tid = 0;
  };

  void mark_due(const ProcessPointer& process);
  void forget_if_ended(const ProcessPointer& process);

  TaskTableConfig config_;
  ImageRegistry& images_;
  WallTime clock_offset_ = 0;
  std::unordered_map<std::uint32_t, ProcessPointer> processes_;
  std::unordered_map<std::uint32_t, TrackedThread> threads_;
  std::deque<Departure> departures_;
  std::vector<ProcessPointer> changed_;
};

}  // namespace oprof
