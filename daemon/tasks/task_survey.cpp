#include "daemon/tasks/task_survey.h"

#include <algorithm>
#include <limits>

namespace oprof {
namespace {

constexpr Nanoseconds kLongestExec = kSecond;
constexpr Nanoseconds kLifeInAStorm = 5 * kMillisecond;
constexpr Nanoseconds kLongestWaitForAnswer = 250 * kMillisecond;

}  // namespace

void TaskSurvey::set_command_lines(bool wanted) {
  if (std::exchange(command_lines_, wanted) == wanted) return;
  unread_command_lines_.clear();
  tasks_.forget_command_lines();
  for (const auto& [pid, process] : tasks_.processes()) want_command_line(process, pid);
}

void TaskSurvey::want_command_line(const ProcessPointer& process, std::uint32_t tid) {
  if (!command_lines_ || !tasks_.config().reader || process->kernel_thread) return;
  unread_command_lines_.emplace_back(process, tid);
}

ProcessPointer TaskSurvey::adopt(std::uint32_t pid, Nanoseconds time) {
  ProcessPointer process = tasks_.add_process(pid, time);
  // Without /proc, all that we will learn of it is in the records to come.
  process->reported = !tasks_.config().reader;
  tasks_.mark_changed(process);
  ask_status(*process, time);
  return process;
}

void TaskSurvey::on_fork(TrackedProcess& child, const TrackedProcess* parent, Nanoseconds time) {
  child.program_since = time;
  child.epoch = parent != nullptr ? parent->epoch : epoch_;
  const bool parent_unread = parent != nullptr && awaits_program(parent->record.pid);
  if (time < uncertain_until_ || parent_unread) child.epoch = 0;
}

void TaskSurvey::on_exec(const ProcessPointer& process, Nanoseconds time) {
  process->program_since = time;
  process->epoch = time < uncertain_until_ ? 0 : epoch_;
  want_command_line(process, process->record.pid);
}

void TaskSurvey::on_overflow(Nanoseconds until) {
  ++epoch_;
  uncertain_until_ = until;
  census_due_ = true;
}

void TaskSurvey::on_pause() {
  on_overflow(0);
  for (const auto& [pid, process] : tasks_.processes()) process->space = {};
}

ProcessSet TaskSurvey::target() const {
  const std::uint32_t root = tasks_.config().root_pid;
  if (root == 0) return {};
  if (census_at_ == 0) return {.roots = {{root}}, .with_descendants = !awaits_exec_};
  // An orphan has a new parent, but is still one of ours.
  std::vector<std::uint32_t> roots;
  for (const auto& [pid, process] : tasks_.processes()) {
    if (process->live_threads != 0) roots.push_back(pid);
  }
  return {.roots = std::move(roots)};
}

void TaskSurvey::take_census(Nanoseconds now) {
  questions_.set_time(now);
  census_due_ = !questions_.ask({.topic = ProcTopic::kCensus, .time = now, .target = target()});
  const std::uint32_t root = tasks_.config().root_pid;
  if (std::exchange(census_at_, now) != 0 || root == 0) return;
  const ProcessPointer process = adopt(root, now);
  process->record.is_command = process->awaits_exec = awaits_exec_;
}

void TaskSurvey::ask_status(TrackedProcess& process, Nanoseconds time) {
  if (tasks_.config().reader) {
    // A young child may have called exec unseen. Better no names than its parent's.
    if (process.borrowed_code && !process.kernel_thread) process.space = {};
    if (!questions_.ask({ProcTopic::kStatus, process.record.pid, 0, time})) return;
  }
  process.epoch = epoch_;
}

void TaskSurvey::seek_mapping(const TrackedThread& thread, std::uint64_t address,
                              Nanoseconds time) {
  TrackedProcess& process = *thread.process;
  if (!thread.live || time - process.maps_read_at < kSecond) return;
  if (awaits_program(process.record.pid)) return;
  process.maps_read_at = time;
  process.sought_address = address;
  questions_.ask({ProcTopic::kNewMaps, process.record.pid, thread.tid, time});
}

void TaskSurvey::ask_what_is_due(Nanoseconds now, bool exec_storm) {
  followed_until_ = now;
  std::erase_if(unread_command_lines_, [&](const auto& unread) {
    const TrackedProcess& process = *unread.first;
    if (process.live_threads == 0) return true;
    if (exec_storm && now - process.program_since < kLifeInAStorm) return false;
    return questions_.ask({ProcTopic::kCommandLine, process.record.pid, unread.second, now});
  });
  if (census_due_ && now - census_at_ > kSecond) take_census(now);
}

bool TaskSurvey::take_answers(Nanoseconds now) {
  questions_.set_time(now);
  const std::vector<ProcAnswer> answers = questions_.take_answers(0);
  for (const ProcAnswer& answer : answers) take(answer);
  return questions_.give_up(now - kLongestWaitForAnswer) || !answers.empty();
}

bool TaskSurvey::await_answers(Nanoseconds patience) {
  if (!questions_.awaits_any()) return false;
  do {
    const std::vector<ProcAnswer> answers = questions_.take_answers(patience);
    for (const ProcAnswer& answer : answers) take(answer);
    if (answers.empty()) questions_.give_up(std::numeric_limits<Nanoseconds>::max());
  } while (questions_.awaits_any());
  return true;
}

void TaskSurvey::take(const ProcAnswer& answer) {
  const ProcTopic topic = answer.question.topic;
  if (topic == ProcTopic::kCensus) return on_census(answer);
  if (topic == ProcTopic::kCgroupName) return cgroups_.on_name(answer);
  const ProcessPointer process =
      tasks_.process(static_cast<std::uint32_t>(answer.question.subject));
  if (!process) return;
  if (topic == ProcTopic::kCgroup) return CgroupFinder::on_cgroup(*process, answer);
  if (answer.status && process->record.parent_pid == 0) {
    process->record.parent_pid = answer.status->parent_pid;
  }
  // After an exec or a new use of the pid, it is not known which program has answered.
  if (process->program_since > answer.question.time) return;
  if (topic == ProcTopic::kStatus) return on_status(process, answer);
  if (topic == ProcTopic::kCommandLine) return on_command_line(process, answer);
  on_maps(*process, answer);
}

void TaskSurvey::on_census(const ProcAnswer& answer) {
  const Nanoseconds time = std::max(answer.question.time, followed_until_);
  for (const auto& [pid, process] : tasks_.processes()) {
    if (process->live_threads != 0) verify(*process, time);
  }
  for (const std::uint32_t pid : answer.processes) {
    // The pid of one that has ended may be in use again.
    const ProcessPointer known = tasks_.process(pid);
    verify(known ? *known : *adopt(pid, time), time);
  }
}

void TaskSurvey::on_status(ProcessPointer process, const ProcAnswer& answer) {
  if (answer.threads.empty()) return tasks_.end_threads_of(*process, followed_until_);
  const ProcessStat& status = *answer.status;
  const std::uint32_t pid = process->record.pid;
  // The kernel's start time is the earlier, unless the pid has been used again or the clock set.
  if (process->reported && answer.start > process->record.start + 5 * kStartTimeStep) {
    tasks_.remove_process(pid, followed_until_);
    process->lost_its_pid = true;
    if (tasks_.config().root_pid != 0 && !tasks_.process(status.parent_pid)) return;
    process = tasks_.add_process(pid, answer.question.time);
    process->epoch = epoch_;
    process->reported = false;
  }
  if (!std::exchange(process->reported, true)) {
    process->record.start = answer.start;
    process->record.parent_pid = status.parent_pid;
    process->record.name = status.comm;
    process->adopted_at = answer.read_at;
  } else if (const TrackedThread* first = tasks_.thread(pid);
             first != nullptr && first->name() != status.comm) {
    // An exec that we missed shows only in the name.
    process->awaits_exec = false;
    process->record.name = status.comm;
  }
  process->kernel_thread = status.kernel_thread;
  on_threads(process, answer);
  if (process->awaits_exec) return;
  tasks_.mark_changed(process);
  want_command_line(process, answer.threads.front().first);
}

void TaskSurvey::on_threads(const ProcessPointer& process, const ProcAnswer& answer) {
  const Nanoseconds time = answer.question.time;
  std::uint32_t listed = 0;
  for (const auto& [tid, name] : answer.threads) {
    TrackedThread* thread = tasks_.thread(tid);
    const bool known = thread != nullptr && thread->process == process;
    if (known && thread->has_exited) continue;
    if (!known || !thread->live) thread = &tasks_.add_thread(process, tid, time);
    if (!name.empty()) thread->rename(name);
    thread->listed_at = time;
    process->record.end = 0;
    ++listed;
  }
  if (process->live_threads == listed) return;
  tasks_.end_threads_of(*process, followed_until_, [&](const TrackedThread& thread) {
    return thread.listed_at == time || thread.first_seen > answer.read_at;
  });
}

void TaskSurvey::on_maps(TrackedProcess& process, const ProcAnswer& answer) {
  std::vector<MapRecord> maps = parse_maps(answer.text);
  if (maps.empty() || process.awaits_exec) return;
  if (answer.question.topic == ProcTopic::kNewMaps) {
    std::erase_if(maps,
                  [&](auto& map) { return process.sought_address - map.start >= map.length; });
  } else {
    // The first file to be mapped is taken for the program.
    std::stable_partition(maps.begin(), maps.end(),
                          [&](auto& map) { return map.path == answer.program; });
    process.space = {};
    process.borrowed_code = false;
  }
  for (MapRecord& map : maps) {
    map.pid = process.record.pid;
    map.tid = answer.question.tid;
    tasks_.map(process, map);
  }
}

void TaskSurvey::on_command_line(const ProcessPointer& process, const ProcAnswer& answer) {
  if (!command_lines_) return;
  if (!answer.text.empty()) {
    process->record.command_line = answer.text;
    tasks_.mark_changed(process);
  } else if (answer.question.time - process->program_since <= kLongestExec) {
    // The kernel announces an exec before it has put the arguments in place.
    want_command_line(process, answer.question.tid);
  }
}

}  // namespace oprof
