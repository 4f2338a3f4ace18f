#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "daemon/tasks/cgroup_finder.h"
#include "daemon/tasks/open_questions.h"
#include "daemon/tasks/task_table.h"

namespace oprof {

// Asks /proc for what no record tells: processes that are older than the recording or whose records
// were lost, command lines and cgroups. /proc shows the present, while the records being followed
// are a little older, so they are preferred. Only await_answers() waits.
class TaskSurvey {
 public:
  explicit TaskSurvey(TaskTable& tasks)
      : tasks_(tasks), awaits_exec_(tasks.config().root_awaits_exec) {}

  void set_command_lines(bool wanted);
  // For a process that is not in the table.
  ProcessPointer adopt(std::uint32_t pid, Nanoseconds time);
  void on_fork(TrackedProcess& child, const TrackedProcess* parent, Nanoseconds time);
  void on_exec(const ProcessPointer& process, Nanoseconds time);
  // Records from now until `until` may be missing, so /proc is to be trusted over what we know.
  void on_overflow(Nanoseconds until);
  // No records come until the next take_census(). Lets go of all code, as we will not see it end.
  void on_pause();

  // Asks who is there and who is gone.
  void take_census(Nanoseconds now);
  // Asks about the process if records of it may have been lost.
  void verify(TrackedProcess& process, Nanoseconds time) {
    if (process.epoch != epoch_) ask_status(process, time);
  }
  // For code that arrived without a record, as by mremap.
  void seek_mapping(const TrackedThread& thread, std::uint64_t address, Nanoseconds time);
  // Whether its names and mappings are being read.
  [[nodiscard]] bool awaits_program(std::uint32_t pid) const {
    return questions_.awaits(ProcTopic::kMaps, pid) || questions_.awaits(ProcTopic::kNewMaps, pid);
  }
  // Null while it is being read.
  const CgroupPath* cgroup_of(TrackedProcess& process, std::uint32_t tid, Nanoseconds time,
                              std::uint64_t cgroup_id) {
    return process.record.pid == 0 ? &process.cgroup : cgroups_.find(process, tid, time, cgroup_id);
  }

  // Before and after each batch, with its horizon. Says whether any question has been settled.
  bool take_answers(Nanoseconds now);
  // After each. In an `exec_storm`, a program that has only just started will soon be gone.
  void ask_what_is_due(Nanoseconds now, bool exec_storm = false);
  // Takes answers until none is awaited, or gives up once none has come for `patience`.
  // Says whether any was awaited.
  bool await_answers(Nanoseconds patience);
  [[nodiscard]] ProcessSet target() const;

 private:
  void ask_status(TrackedProcess& process, Nanoseconds time);
  void take(const ProcAnswer& answer);
  void on_census(const ProcAnswer& answer);
  void on_status(ProcessPointer process, const ProcAnswer& answer);
  void on_threads(const ProcessPointer& process, const ProcAnswer& answer);
  void on_maps(TrackedProcess& process, const ProcAnswer& answer);
  void on_command_line(const ProcessPointer& process, const ProcAnswer& answer);
  void want_command_line(const ProcessPointer& process, std::uint32_t tid);

  TaskTable& tasks_;
  OpenQuestions questions_{tasks_.config().reader.get()};
  CgroupFinder cgroups_{tasks_, questions_};
  bool command_lines_ = true;
  std::vector<std::pair<ProcessPointer, std::uint32_t>> unread_command_lines_;  // With a thread.
  bool awaits_exec_;
  std::uint64_t epoch_ = 1;
  Nanoseconds uncertain_until_ = 0;
  Nanoseconds followed_until_ = 0;  // What vanished unseen is taken to have ended then.
  Nanoseconds census_at_ = 0;
  bool census_due_ = false;
};

}  // namespace oprof
