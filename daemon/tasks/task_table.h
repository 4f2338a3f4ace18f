// Follows processes and threads through fork, exec, mmap and exit.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/binaries/address_space.h"
#include "daemon/rings/records.h"
#include "daemon/tasks/brief_lives.h"
#include "daemon/tasks/cgroup_finder.h"
#include "daemon/tasks/exit_accounting.h"
#include "daemon/tasks/process_reader.h"
#include "daemon/tasks/procfs.h"
#include "daemon/tasks/tracked_task.h"
#include "libop/model/slice.h"

namespace oprof {

struct TaskTableConfig {
  std::optional<Procfs> procfs;  // None for records made earlier or elsewhere.
  std::uint32_t root_pid = 0;    // Follow only this process and its descendants; 0 for all.
  bool root_awaits_exec = false;
  bool pid_zero_is_idle = true;  // In a pid namespace, it is also everyone outside.
  std::function<Mapping(const MapRecord& map)> notice_mapping;
  std::function<void(std::uint32_t pid)> program_ended;
  // When any task last changed its cgroup. Empty if that is not known.
  std::function<Nanoseconds()> last_cgroup_move;
  // For a process that is slow to answer. Rounds are planned with 100 ms of each ring to spare.
  Nanoseconds patience = 40 * kMillisecond;
};

struct TaskOutlook {
  // Forgetting is then left for begin_batch(), so that the memory is used again while it is warm.
  bool more_coming = false;
  // A program that has only just started is then likely to be gone by the next batch.
  bool exec_storm = false;
};

// Records come in order of time, which is CLOCK_MONOTONIC. Use from one thread.
class TaskTable {
 public:
  explicit TaskTable(TaskTableConfig config);

  void set_clock_offset(WallTime offset) { clock_offset_ = offset; }
  void set_command_lines(bool wanted);
  // How long a thread stays known after its exit record. It still runs for a while after that.
  void set_linger(Nanoseconds linger) { linger_ = linger; }

  // `copies_parent` is false where the record only announces a process that was there already.
  void on_fork(const LifeRecord& fork, Nanoseconds time, bool copies_parent = true);
  void on_exit(const LifeRecord& exit, Nanoseconds time, std::uint32_t cpu);
  void on_comm(const CommRecord& comm, Nanoseconds time);
  // Gives the process if this was its first mapping since exec, which is the program's.
  const TrackedProcess* on_mmap(const MapRecord& map);
  void on_account(const ThreadAccount& account);
  // Records from now until `until` may be missing, so /proc is to be trusted over what we know.
  void on_overflow(Nanoseconds until);
  // No records come until the next survey(). Lets go of all code, since we will not see it end.
  void on_pause();

  // The thread that a sample belongs to; null if it is outside the target. Valid until tidy().
  TrackedThread* locate(std::uint32_t pid, std::uint32_t tid, std::uint32_t cpu, Nanoseconds time);
  const std::shared_ptr<TaskIdentity>& identify(TrackedThread& thread, Nanoseconds time,
                                                std::uint64_t cgroup_id = 0);
  // For code that arrived without a record, as by mremap.
  void seek_mapping(TrackedThread& thread, std::uint64_t address, Nanoseconds time);

  // Learns from /proc who is there and who is gone.
  void survey(Nanoseconds now);
  // After each batch of records: reads new command lines, and forgets what has ended.
  void tidy(Nanoseconds now, TaskOutlook outlook = {});
  // Before each. Of a process that comes and goes within it, only the record is then kept past its
  // last sample, so that the next such process finds the memory warm.
  void begin_batch(const RecordBatch& batch);
  // The records that changed. `everyone` adds all that are alive; `exact` reads CPU times anew.
  std::vector<Process> take_processes(bool everyone, bool exact);

  // The target's processes and threads as /proc has them now, sorted.
  [[nodiscard]] std::vector<pid_t> target_processes() const;
  [[nodiscard]] std::vector<pid_t> target_threads() const;
  [[nodiscard]] std::size_t process_count() const { return processes_.size(); }
  [[nodiscard]] std::size_t thread_count() const { return threads_.size(); }
  [[nodiscard]] std::uint64_t exec_count() const { return exec_count_; }
  [[nodiscard]] bool has_cgroup_ids() const { return cgroups_ && cgroups_->can_name_ids(); }
  [[nodiscard]] bool pid_zero_is_idle() const { return config_.pid_zero_is_idle; }

 private:
  using ProcessPointer = std::shared_ptr<TrackedProcess>;
  struct Departure {
    Nanoseconds time = 0;
    std::uint32_t tid = 0;
  };

  [[nodiscard]] WallTime wall(Nanoseconds time) const;
  ProcessPointer find_process(std::uint32_t pid, Nanoseconds time);
  ProcessPointer add_process(std::uint32_t pid, WallTime start);
  TrackedThread& add_thread(const ProcessPointer& process, std::uint32_t tid, Nanoseconds time,
                            bool live);
  TrackedThread& thread_in(const ProcessPointer& process, std::uint32_t tid, Nanoseconds time);
  TrackedThread* locate_reaped(std::uint32_t pid, std::uint32_t cpu, Nanoseconds time);
  bool start_as_record(const LifeRecord& fork, Nanoseconds time);
  Process* reduce_to_record(std::uint32_t pid, Nanoseconds time);
  void start_process(const LifeRecord& fork, Nanoseconds time, bool copies_parent);
  void exec(const ProcessPointer& process, std::string_view name, Nanoseconds time);
  void end_thread(TrackedThread& thread, Nanoseconds time);
  void end_threads_of(const TrackedProcess& process, Nanoseconds time);
  void mark_changed(const ProcessPointer& process);
  void forget_departed(Nanoseconds now);

  // These ask /proc.
  const std::string& name_of(TrackedThread& thread);
  ProcessPointer adopt(std::uint32_t pid, Nanoseconds time);
  std::uint32_t adopt_threads(const ProcessPointer& process, const ProcessStat& status,
                              Nanoseconds time);
  void read_program(const ProcessPointer& process, const ProcessStat& status, Nanoseconds time);
  void recover(const ProcessPointer& process, Nanoseconds time);
  bool ask_about(const ProcessPointer& process, std::uint32_t tid, MemoryParts parts,
                 ProcessReader::Use use);
  void read_command_lines(Nanoseconds now, Nanoseconds least_age);
  [[nodiscard]] WallTime start_of(const ProcessStat& status) const;

  TaskTableConfig config_;
  std::optional<CgroupFinder> cgroups_;  // These two need /proc.
  std::optional<ProcessReader> reader_;
  std::unordered_map<std::uint32_t, ProcessPointer> processes_;
  std::unordered_map<std::uint32_t, TrackedThread> threads_;
  TrackedThread idle_;
  TrackedThread reaped_;
  std::unordered_map<std::uint32_t, Departure> last_exit_by_cpu_;
  std::deque<Departure> departures_;
  std::vector<ProcessPointer> changed_;
  BriefLives brief_lives_;
  std::vector<Process> brief_;  // Their records, since the last take_processes().
  std::vector<std::pair<ProcessPointer, Nanoseconds>> unread_command_lines_;

  WallTime clock_offset_ = 0;
  Nanoseconds linger_ = kSecond;
  bool command_lines_ = true;
  std::uint64_t exec_count_ = 0;
  std::uint64_t epoch_ = 1;
  Nanoseconds uncertain_until_ = 0;
  Nanoseconds tidied_at_ = 0;  // What vanished unseen is taken to have ended then.
  Nanoseconds surveyed_at_ = 0;
  bool survey_due_ = false;
};

}  // namespace oprof
