#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "daemon/rings/records.h"
#include "daemon/tasks/exit_accounting.h"
#include "daemon/tasks/task_survey.h"

namespace oprof {

// Follows processes and threads through fork, exec, mmap and exit. Records come in order of time.
class TaskFollower {
 public:
  TaskFollower(TaskTable& tasks, TaskSurvey& survey);

  // `copies_parent` is false where the record only announces a process that was there already.
  void on_fork(const LifeRecord& fork, Nanoseconds time, bool copies_parent = true);
  void on_exit(const LifeRecord& exit, Nanoseconds time, std::uint32_t cpu);
  void on_comm(const CommRecord& comm, Nanoseconds time);
  // Gives the process if this was its first mapping since exec, which is the program's.
  const TrackedProcess* on_mmap(const MapRecord& map);
  void on_account(const ThreadAccount& account);
  void on_command_end(int wait_status);

  // The thread that a sample belongs to; null if it is outside the target.
  TrackedThread* locate(std::uint32_t pid, std::uint32_t tid, std::uint32_t cpu, Nanoseconds time);
  // For what a CPU does in interrupts while no task runs on it.
  TrackedThread& interrupts() { return interrupts_; }
  [[nodiscard]] std::uint64_t exec_count() const { return exec_count_; }

 private:
  struct Exit {
    Nanoseconds time = 0;
    std::uint32_t tid = 0;
  };

  ProcessPointer find_process(std::uint32_t pid, Nanoseconds time);
  TrackedThread* locate_reaped(std::uint32_t pid, std::uint32_t cpu, Nanoseconds time);
  void start_process(const LifeRecord& fork, Nanoseconds time, bool copies_parent);
  void exec(const ProcessPointer& process, std::string_view name, Nanoseconds time);

  TaskTable& tasks_;
  TaskSurvey& survey_;
  TrackedThread idle_;
  TrackedThread interrupts_;
  TrackedThread reaped_;
  std::unordered_map<std::uint32_t, Exit> last_exit_by_cpu_;
  std::uint64_t exec_count_ = 0;
};

}  // namespace oprof
